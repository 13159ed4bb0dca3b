# A batch of trials begins with the seed and the truth of each. Frames are not stored: a rule that
# needs them renders them again from the seed.
rule simulate:
    output:
        f"{WORK}/simulate.h5",
    log:
        f"{LOGS}/simulate/{{batch}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/simulate.py"
