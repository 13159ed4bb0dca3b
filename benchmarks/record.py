"""Store what a benchmark measured, for docs/measurements.md."""

import json
import os
import re
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parent / "results"


def record(script, table, part=None):
    """Print a small, rounded table, and store it with the machine that measured it.

    ``script`` is the benchmark's ``__file__``. One that has several tables gives each a
    ``part``, which becomes its heading.
    """
    table = pd.DataFrame(table).fillna("").astype(str)
    print(table.to_string(index=False))
    path = RESULTS / f"{Path(script).stem}.json"
    parts = json.loads(path.read_text()) if path.exists() else {}
    parts[part or ""] = {"machine": _machine(), "csv": table.to_csv(index=False).splitlines()}
    path.write_text(json.dumps(parts, indent=1, ensure_ascii=False) + "\n")


def _machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"
