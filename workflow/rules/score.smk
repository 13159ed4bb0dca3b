# Every metric, from the stored answers: a new one reruns no method.
rule score:
    input:
        truth=rules.simulate.output,
        answers=needed(
            rules.localise.output,
            rules.localise_frames.output,
            rules.refit.output,
            rules.group_lasso.output,
            rules.oracle.output,
            rules.own_method.output,
            rules.deconvolve.output,
            rules.compressed.output,
            rules.localise_calcium.output,
        ),
        cells=needed(rules.deconvolve_cells.output),
    output:
        f"{WORK}/score/{{job}}.h5",
    log:
        f"{LOGS}/score/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/score.py"


# Uses one core, and holds all the others, or a whole node, so that nothing runs beside it.
rule timing:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/timing/{{job}}.h5",
    log:
        f"{LOGS}/timing/{{batch}}-{{job}}.log",
    priority: -2
    conda:
        CONDA_ENV
    threads: ALL_CORES
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
        cpus_per_task=1,
        slurm_extra="'--exclusive'",
    params:
        job=settings,
    script:
        "../scripts/timing.py"
