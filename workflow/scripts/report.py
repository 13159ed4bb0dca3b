from chomp_job import record, settings_of, start

start(snakemake)

from pathlib import Path

from chomp.studies.report.page import write_report
from chomp.studies.results import SweepResults

settings, page = settings_of(snakemake), Path(snakemake.output.page)
sweeps = {name: SweepResults(page.parent / name) for name in settings["sweeps"]}
write_report(sweeps, page, study=settings["study"])
record(snakemake)
