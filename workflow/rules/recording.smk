# The stages of `chomp cells`. Here a batch is one movie, and each output a growing cells.h5.
rule register:
    output:
        f"{WORK}/register/{{job}}.h5",
    log:
        f"{LOGS}/register/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    threads: threads_of
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/register.py"


rule find_cells:
    input:
        needed(rules.register.output),
    output:
        f"{WORK}/find_cells/{{job}}.h5",
    log:
        f"{LOGS}/find_cells/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    threads: threads_of
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/find_cells.py"


rule extract_traces:
    input:
        needed(rules.find_cells.output),
    output:
        f"{WORK}/extract_traces/{{job}}.h5",
    log:
        f"{LOGS}/extract_traces/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    threads: threads_of
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/extract_traces.py"


rule deconvolve_cells:
    input:
        needed(rules.extract_traces.output),
    output:
        f"{WORK}/deconvolve_cells/{{job}}.h5",
    log:
        f"{LOGS}/deconvolve_cells/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    threads: threads_of
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/deconvolve_cells.py"


# People curate the files under outputs/, and Snakemake deletes a rule's outputs before it runs.
# So this rule's output is only the record of an export, which sets aside what people have changed.
rule export_cells:
    input:
        cells=needed(rules.deconvolve_cells.output),
        settings=lambda wildcards: PLAN.job(wildcards)["settings"],
    output:
        record=f"{PLAN.results}/{{sweep}}/work/exports/{{recording}}.json",
    log:
        f"{LOGS}/export_cells/{{recording}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/export_cells.py"


# Lets a command, or a user's rule, ask for any exported file by its name.
rule exported:
    input:
        rules.export_cells.output,
    output:
        update(f"{PLAN.results}/{{sweep}}/outputs/{{recording}}/{{file}}"),
    log:
        f"{LOGS}/exported/{{recording}}/{{file}}.log",
    wildcard_constraints:
        recording=EXPORTED,
    localrule: True
    conda:
        CONDA_ENV
    shell:
        "test -e {output:q} 2>{log:q}"


rule overview:
    input:
        records=exports_of,
        settings=lambda wildcards: PLAN.sweeps[wildcards.sweep]["overview"]["settings"],
    output:
        page=f"{PLAN.results}/{{sweep}}/recordings.html",
        record=f"{PLAN.results}/{{sweep}}/work/overview.json",
    log:
        f"{LOGS}/overview.log",
    localrule: True
    conda:
        CONDA_ENV
    params:
        job=outline,
    script:
        "../scripts/overview.py"
