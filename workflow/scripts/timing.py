from chomp_job import start

job = start(snakemake, threads=1)

from chomp.studies.steps import time_methods

time_methods(job, snakemake.input, snakemake.output[0])
