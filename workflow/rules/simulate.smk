# Each scene's truth. Frames are never stored: a job that needs them renders them from the seed.
# Every other stage that runs batches of trials is this rule under its own name.
rule simulate:
    input:
        earlier_batches,
    output:
        batch="results/{study}/{sweep}/work/{stage}/{batch}.zip",
    log:
        "results/{study}/{sweep}/logs/{stage}/{batch}.log",
    wildcard_constraints:
        stage="simulate",
    conda:
        CONDA_ENV
    threads: lambda wildcards: spec(wildcards)["threads"]
    resources:
        mem_mb=growing("mem_mb"),
        runtime=growing("runtime"),
    params:
        worker=worker,
        spec=spec_path,
    shell:
        "{params.worker} {params.spec:q} {output.batch:q} >{log:q} 2>&1"
