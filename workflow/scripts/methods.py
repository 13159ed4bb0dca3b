from chomp_job import start

job = start(snakemake)

from chomp.studies.steps import run_methods

run_methods(job, snakemake.input, snakemake.output[0])
