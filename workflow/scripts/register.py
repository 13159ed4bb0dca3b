from chomp_job import start

job = start(snakemake)

from chomp.recording.stages.register import register
from chomp.studies.tasks.recording.run_stage import run_stage

run_stage(register, job, None, snakemake.output[0])
