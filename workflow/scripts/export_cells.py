from chomp_job import record, start

job = start(snakemake)

from chomp.studies.tasks.recording.export import export

export(job, snakemake.input.cells[0])
record(snakemake)
