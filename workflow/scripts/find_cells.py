from chomp_job import start

job = start(snakemake)

from chomp.recording.stages.find_cells import find_cells
from chomp.studies.tasks.recording.run_stage import run_stage

run_stage(find_cells, job, snakemake.input[0], snakemake.output[0])
