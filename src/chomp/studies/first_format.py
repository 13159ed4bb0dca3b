"""Fill in what the tables of release 0.1.0 lack: labels, a design and all the settings."""

import copy
from collections.abc import Mapping
from typing import Any

import pandas as pd

from chomp.studies.design import Design, label_methods
from chomp.studies.sweeps import cell_value


def completed(manifest: Mapping[str, Any], summary: pd.DataFrame) -> dict[str, Any]:
    """Return the keys that later manifests have, from the first condition and the columns."""
    stated, first = manifest["settings"], manifest["condition_0"]
    names = list(summary.columns[2 : summary.columns.get_loc("metric")])
    short = {axis: axis if axis in names else axis.rpartition(".")[2] for axis in stated["axes"]}
    others = [name for name in names if name not in short.values()]
    columns = {f"method.{name.removeprefix('method.')}": name for name in others} | short

    varied = [path.removeprefix("method.") for path in columns if path not in short]
    methods = label_methods(
        [
            (method["name"], None, {k: v for k, v in method["settings"].items() if k in varied}, {})
            for method in first["methods"]
        ]
    )
    rows = summary[summary["metric"] == summary["metric"].iloc[0]][["condition", "method", *names]]
    series, scenes, variants = [], {}, {}
    for index, row in enumerate(rows.convert_dtypes().to_dict("records")):
        position, key = index % len(methods), str(index)
        settings = {"scene": first["scene"], "method": first["methods"][position]["settings"]}
        settings = copy.deepcopy(settings)
        for axis, column in short.items():
            _set(settings, axis.split("."), row[column], stated["axes"][axis])
        scenes[key], variants[key] = ({"settings": settings[part]} for part in ("scene", "method"))
        cells = row | {"label": methods[position].label}
        series.append({"columns": cells, "scene": key, "method": key})

    group_of = {axis: [axis] for axis in short} | {a: g for g in stated["paired"] for a in g}
    design = Design(
        settings={name: list(dict.fromkeys(s["columns"][name] for s in series)) for name in names},
        axes=[[short[a] for a in group] for group in dict.fromkeys(map(tuple, group_of.values()))],
        method_axes=[column for axis, column in short.items() if axis.startswith("method.")],
        methods=methods,
        metrics=list(dict.fromkeys(summary["metric"])),
        reference=methods[0].label,
    )
    parts = {"series": series, "scenes": scenes, "methods": variants, "columns": columns}
    return parts | {"design": design.model_dump()}


def _set(settings: dict[str, Any], keys: list[str], cell: Any, listed: Any) -> None:
    """Give a setting the value behind a cell: ``64x64`` is a shape, and a name a mapping."""
    for key in keys[:-1]:
        settings = settings[key]
    if keys[0] == "method" and keys[-1] not in settings:
        return
    for value in listed if isinstance(listed, list) else ():
        if str(cell_value(value)) == str(cell):
            cell = value
    settings[keys[-1]] = cell


def labelled(table: pd.DataFrame, manifest: Mapping[str, Any]) -> pd.DataFrame:
    """Add the column ``label``, going by the order of the rows."""
    if "trial" not in table and "metric" not in table:
        return table
    is_first = (
        table["trial"] == 0 if "trial" in table else table["metric"] == table["metric"].iloc[0]
    )
    series = iter(manifest["series"])
    labels = [
        next(s["columns"]["label"] for s in series if _is_of(s["columns"], row))
        for row in table[is_first].itertuples()
    ]
    return table.assign(label=pd.Series(labels).take(is_first.cumsum() - 1).to_numpy())


def _is_of(cells: Mapping[str, Any], row: Any) -> bool:
    return (cells["condition"], cells["method"]) == (row.condition, row.method)
