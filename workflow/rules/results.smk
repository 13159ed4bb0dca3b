# These files keep their names from run to run. So each rule takes its settings, with a digest of
# its code, as a file that is newer than its outputs exactly when they were made from others.
for name, sweep in PLAN.sweeps.items():

    rule:
        name:
            f"tables_{name}"
        input:
            scores=of_sweep(name, rules.score.output),
            timings=of_sweep(name, rules.timing.output),
            settings=sweep["tables"]["settings"],
        output:
            [result(name, file) for file in sweep["tables"]["files"]],
            record=sweep["tables"]["record"],
        log:
            f"{PLAN.results}/{name}/logs/tables.log",
        conda:
            CONDA_ENV
        resources:
            mem_mb=growing("mem_mb", sweep["tables"]),
            runtime=growing("runtime", sweep["tables"]),
        params:
            job=outline,
        script:
            "../scripts/tables.py"

    rule:
        name:
            f"figures_{name}"
        input:
            tables=getattr(rules, f"tables_{name}").output,
            settings=sweep["figures"]["settings"],
        output:
            [result(name, file) for file in sweep["figures"]["files"]],
            record=sweep["figures"]["record"],
        log:
            f"{PLAN.results}/{name}/logs/figures.log",
        conda:
            CONDA_ENV
        resources:
            mem_mb=growing("mem_mb", sweep["figures"]),
            runtime=growing("runtime", sweep["figures"]),
        params:
            job=outline,
        script:
            "../scripts/figures.py"


rule report:
    input:
        [getattr(rules, f"tables_{name}").output for name in PLAN.sweeps],
        [getattr(rules, f"figures_{name}").output for name in PLAN.sweeps],
        settings=PLAN.report["settings"],
    output:
        page=PLAN.report["page"],
        record=PLAN.report["record"],
    log:
        PLAN.report["record"].replace(".json", ".log"),
    conda:
        CONDA_ENV
    resources:
        mem_mb=max(sweep["tables"]["mem_mb"] for sweep in PLAN.sweeps.values()),
        runtime=max(sweep["tables"]["runtime"] for sweep in PLAN.sweeps.values()),
    params:
        job=outline,
    script:
        "../scripts/report.py"


# Fails the run, once all else is written, if some method failed in every trial.
rule check:
    input:
        rules.report.output,
        expand(rules.overview.output, sweep=[n for n, s in PLAN.sweeps.items() if s["exports"]]),
        manifests=[f"{PLAN.results}/{name}/manifest.json" for name in PLAN.sweeps],
    output:
        touch(PLAN.report["checked"]),
    log:
        f"{PLAN.report['checked']}.log",
    retries: 0
    localrule: True
    conda:
        CONDA_ENV
    params:
        job=outline,
    script:
        "../scripts/check.py"
