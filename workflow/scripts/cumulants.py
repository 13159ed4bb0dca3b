from chomp_job import start

job = start(snakemake)

from chomp.studies.tasks.localise.cumulants import write_cumulants

write_cumulants(job, snakemake.input, snakemake.output[0])
