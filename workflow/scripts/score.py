from chomp_job import start

job = start(snakemake)

from chomp.studies.steps import score

score(job, [*snakemake.input.truth, *snakemake.input.answers], snakemake.output[0])
