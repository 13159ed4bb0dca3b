"""Sweeps of made-up scores."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from chomp.studies.design import Design, label_methods
from chomp.studies.figures import drawing
from chomp.studies.figures.declarations import Declaration, Style
from chomp.studies.figures.planning import SweepRequest, plan_figures
from chomp.studies.statistics import write_statistics


@dataclass
class MadeUpSweep:
    """What figures and the report read of a sweep's results."""

    folder: Path
    design: Design
    task = "localise"

    @property
    def manifest(self):
        return {"settings": {"n_trials": 3, "scene": {"note": "<b>bold</b>"}}, "machine": {}}

    def table(self, name, columns=None):
        path = self.folder / f"{name}.csv"
        return pd.read_csv(path, usecols=columns, keep_default_na=False, na_values=[""])

    def store(self, trials):
        trials.to_csv(self.folder / "trials.csv", index=False)
        write_statistics(self.folder, self.design)

    def plan(self, *figures, **style):
        declarations = [Declaration.model_validate(figure) for figure in figures]
        request = SweepRequest(self.task, self.design, declarations)
        return plan_figures(Style.model_validate(style), {"s": request}, self.folder)["s"]

    def draw(self, *figures, **style):
        drawing.draw_sweep(self, self.plan(*figures, **style), self.folder)

    def figure(self, name=None, **keys):
        return drawing.figure(self, name, **keys)


@pytest.fixture
def made_up(tmp_path):
    """Return a function that makes a sweep. `fails(trials)` says which rows failed."""

    def make(
        axes=(), methods=("refit", "other"), n_trials=8, metrics=("aurc",), fails=None, **more
    ):
        axes, rng = dict(axes), np.random.default_rng(0)
        labels = label_methods([(name, None, {}, {}) for name in methods])
        design = Design(
            settings=axes,
            axes=[[axis] for axis in axes],
            methods=labels,
            metrics=metrics,
            reference=methods[0],
            **more,
        )
        tables = []
        for condition, values in enumerate(itertools.product(*axes.values())):
            ease = rng.normal(0, 0.6, n_trials) + sum(
                1 - 2 * axes[axis].index(value) / len(axes[axis])
                for axis, value in zip(axes, values, strict=True)
            )
            for rank, method in enumerate(methods):
                row = {"condition": condition, "trial": range(n_trials), "method": method}
                row |= dict(zip(axes, values, strict=True))
                for metric in metrics:
                    skill = ease + 1 - 0.2 * rank + rng.normal(0, 0.1, n_trials)
                    row[metric] = 1 / (1 + np.exp(-skill))
                tables.append(pd.DataFrame(row | {"status": "ok", "reason": "", "label": method}))
        trials = pd.concat(tables, ignore_index=True)
        if fails:
            failed = fails(trials)
            trials.loc[failed, list(metrics)] = np.nan
            trials.loc[failed, ["status", "reason"]] = "failed", "ValueError: too <faint>"
        folder = tmp_path / f"sweep{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        sweep = MadeUpSweep(folder, design)
        sweep.store(trials)
        return sweep

    return make
