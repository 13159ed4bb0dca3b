from chomp_job import record, settings_of, start

start(snakemake)

from pathlib import Path

from chomp.studies.tables import write_tables

write_tables(Path(snakemake.output[0]).parent, settings_of(snakemake))
record(snakemake)
