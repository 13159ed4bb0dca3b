# Tables and figures keep their names from run to run. A stamp, named by a digest of the settings
# and code behind them, tells whether they are current.
for folder, jobs in OUTLINE.items():
    sweep, tables, figures = Path(folder).name, jobs["tables"], jobs["figures"]

    rule:
        name:
            f"tables_{sweep}"
        input:
            lambda wildcards, folder=folder, job=tables: batches(folder, job),
        output:
            [
                (
                    report(
                        f"{folder}/{file}",
                        caption="../report/table.rst",
                        category=sweep,
                        labels={"result": file},
                    )
                    if file != "trials.csv"  # which can be far too large for a page
                    else f"{folder}/{file}"
                )
                for file in tables["outputs"]
            ],
            stamp=f"{folder}/{tables['stamp']}",
        log:
            f"{folder}/logs/tables.log",
        conda:
            CONDA_ENV
        resources:
            mem_mb=growing("mem_mb", tables),
            runtime=growing("runtime", tables),
        params:
            worker=worker,
            spec=Path(folder, tables["spec"]),
        shell:
            "{params.worker} {params.spec:q} {output.stamp:q} >{log:q} 2>&1"

    rule:
        name:
            f"figures_{sweep}"
        input:
            [f"{folder}/{file}" for file in figures["inputs"]],
            stamp=f"{folder}/{tables['stamp']}",
        output:
            [
                report(
                    f"{folder}/{name}.png",
                    caption=str(Path(folder, caption_file(name)).resolve()),
                    category=sweep,
                    labels={"result": name},
                )
                for name in figures["plots"]
            ],
            [f"{folder}/{name}.pdf" for name in figures["plots"]],
            stamp=f"{folder}/{figures['stamp']}",
        log:
            f"{folder}/logs/figures.log",
        conda:
            CONDA_ENV
        resources:
            mem_mb=growing("mem_mb", figures),
            runtime=growing("runtime", figures),
        params:
            worker=worker,
            spec=Path(folder, figures["spec"]),
        shell:
            "{params.worker} {params.spec:q} {output.stamp:q} >{log:q} 2>&1"
