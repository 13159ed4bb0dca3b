# Once for each field, at the highest order that any method asks for.
rule cumulants:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/cumulants/{{job}}.h5",
    log:
        f"{LOGS}/cumulants/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/cumulants.py"


# The pursuit, at any order, and the variant of it that the paper's figure shows.
rule localise:
    input:
        truth=rules.simulate.output,
        cumulants=needed(rules.cumulants.output),
    output:
        f"{WORK}/localise/{{job}}.h5",
    log:
        f"{LOGS}/localise/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"


# The pursuit where it whitens, or decides when to stop, which the cumulants do not allow.
rule localise_frames:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/localise_frames/{{job}}.h5",
    log:
        f"{LOGS}/localise_frames/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"


rule refit:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/refit/{{job}}.h5",
    log:
        f"{LOGS}/refit/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"


rule group_lasso:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/group_lasso/{{job}}.h5",
    log:
        f"{LOGS}/group_lasso/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"


# After refit, whose kernels it would otherwise compile a second time.
rule oracle:
    input:
        truth=rules.simulate.output,
    output:
        f"{WORK}/oracle/{{job}}.h5",
    log:
        f"{LOGS}/oracle/{{batch}}-{{job}}.log",
    priority: -1
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"


# A user's function, in any task. A localiser may read the cumulants in place of frames.
rule own_method:
    input:
        truth=rules.simulate.output,
        cumulants=needed(rules.cumulants.output),
    output:
        f"{WORK}/own_method/{{job}}.h5",
    log:
        f"{LOGS}/own_method/{{batch}}-{{job}}.log",
    conda:
        CONDA_ENV
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        job=settings,
    script:
        "../scripts/methods.py"
