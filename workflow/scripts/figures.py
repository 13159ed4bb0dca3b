from chomp_job import record, settings_of, start

start(snakemake)

from contextlib import chdir
from pathlib import Path

from chomp.io.atomic import output_folder
from chomp.studies.figures.drawing import draw_sweep
from chomp.studies.figures.planning import FigurePlan
from chomp.studies.results import SweepResults

folder = Path(snakemake.output[0]).parent.resolve()
plan = FigurePlan.model_validate(settings_of(snakemake)["plan"])
with output_folder(folder, writer="figures", overwrite=True) as out, chdir(plan.folder):
    draw_sweep(SweepResults(folder), plan, out)
record(snakemake)
