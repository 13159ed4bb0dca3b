from chomp_job import start

job = start(snakemake)

from chomp.recording.stages.extract_traces import extract_traces
from chomp.studies.tasks.recording.run_stage import run_stage

run_stage(extract_traces, job, snakemake.input[0], snakemake.output[0])
