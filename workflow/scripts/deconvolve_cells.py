from chomp_job import start

job = start(snakemake)

from chomp.recording.stages.deconvolve_cells import deconvolve_cells
from chomp.studies.tasks.recording.run_stage import run_stage

run_stage(deconvolve_cells, job, snakemake.input[0], snakemake.output[0], reads_movie=False)
