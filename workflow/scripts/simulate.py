from chomp_job import start

job = start(snakemake)

from chomp.studies.steps import simulate

simulate(job, snakemake.output[0])
