# From traces to spikes.
rule deconvolve:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/deconvolve/{{job}}.h5",
    log:
        f"{LOGS}/deconvolve/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"


# From fewer measurements than states, to the states.
rule compressed:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/compressed/{{job}}.h5",
    log:
        f"{LOGS}/compressed/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"


# The whole chain: from frames to sources, their traces and their spikes.
rule localise_calcium:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/localise_calcium/{{job}}.h5",
    log:
        f"{LOGS}/localise_calcium/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"
