"""Write a study's report page."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
import yaml

from chomp import __version__
from chomp.io.atomic import atomic_file
from chomp.studies.figures.drawing import figure, read_index, stored_plan
from chomp.studies.figures.planning import values_file
from chomp.studies.report.tables import failures_table, means_table, plain_table

if TYPE_CHECKING:
    from chomp.studies.results import SweepResults

_PICTURE_TYPES = {"png": "image/png", "svg": "image/svg+xml"}
_PROVENANCE = ("condition_0", "code", "machine")
_MOST_VALUES_SHOWN = 200  # rows of a figure's own table; a longer one stays in its file


def write_report(sweeps: Mapping[str, "SweepResults"], path: Path, study: str) -> None:
    """Write one HTML file, which needs no other, from sweeps whose figures have been drawn."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    sections = [_section(name, results) for name, results in sweeps.items()]
    page = environment.get_template("page.html")
    with atomic_file(path) as scratch:
        scratch.write_text(page.render(study=study, sweeps=sections, version=__version__), "utf-8")


def _section(name: str, results: "SweepResults") -> dict[str, Any]:
    design, plan, summary = results.design, stored_plan(results), results.table("summary")
    n_failed = int(summary.drop_duplicates(["condition", "label"])["n_failed"].sum())
    outcome_columns = ["condition", "trial", "label", "status", "reason"]
    differences = results.table("differences")
    manifest = results.manifest
    return {
        "name": name,
        "task": results.task,
        "n_conditions": summary["condition"].nunique(),
        "methods": [method.label for method in design.methods],
        "reference": design.reference,
        "n_failed": n_failed,
        "failures": n_failed and failures_table(results.table("trials", outcome_columns)),
        "figures": [
            entry
            | {
                "name": figure_name,
                "source": _picture(results, figure_name, plan.style.formats),
                "file": values_file(figure_name),
                "table": _short_table(results.folder / values_file(figure_name)),
            }
            for figure_name, entry in read_index(results.folder)["figures"].items()
        ],
        "is_uneven": summary.query("n > 0").groupby(["condition", "metric"])["n"].nunique().max()
        > 1,
        "summary": means_table(summary, design),
        "differences": len(differences) and means_table(differences, design),
        "further_tables": {
            file: _short_table(results.folder / file) for file in plan.further_tables
        },
        "settings": _as_yaml(manifest["settings"]),
        "manifest": _as_yaml({key: manifest[key] for key in _PROVENANCE if key in manifest}),
    }


def _picture(results: "SweepResults", name: str, formats: list[Any]) -> str:
    """Return a figure as a data URL. If the study makes only PDF files, it is drawn again."""
    if suffix := next((suffix for suffix in _PICTURE_TYPES if suffix in formats), None):
        picture = (results.folder / f"{name}.{suffix}").read_bytes()
    else:
        suffix, buffer = "png", io.BytesIO()
        figure(results, name).savefig(buffer, format=suffix, dpi=200)
        picture = buffer.getvalue()
    return f"data:{_PICTURE_TYPES[suffix]};base64,{base64.b64encode(picture).decode()}"


def _short_table(path: Path) -> Any:
    table = pd.read_csv(path, nrows=_MOST_VALUES_SHOWN + 1, keep_default_na=False, na_values=[""])
    return plain_table(table) if 0 < len(table) <= _MOST_VALUES_SHOWN else None


def _as_yaml(settings: Mapping[str, Any]) -> str:
    return yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True)
