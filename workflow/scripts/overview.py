from chomp_job import record, settings_of, start

start(snakemake)

from pathlib import Path

from chomp.studies.tasks.recording.export import overview

page = Path(snakemake.output.page)
overview(page.parent, settings_of(snakemake)["files"], page)
record(snakemake)
