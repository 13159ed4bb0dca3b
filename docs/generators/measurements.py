"""Print docs/measurements.md: each benchmark's docstring, then the tables that it recorded."""

import ast
import csv
import json
from pathlib import Path

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
INTRODUCTION = """\
# Measurements

Each section is one script in `benchmarks/`: its method, and the tables from its last run. To
measure again, run the script and then `make reference`, which writes this page. Real recordings
are read from the folder in `CHOMP_DATA`; [the data page](data.md) says where they come from.

A peer is timed beside chomp in the same run. Repeated timings on this virtual machine differ by up
to a half, so trust the ratios more than the seconds."""


def markdown_table(csv_lines):
    header, *rows = [[cell.replace("|", r"\|") for cell in row] for row in csv.reader(csv_lines)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def section(results):
    script = BENCHMARKS / f"{results.stem}.py"
    title, _, method = ast.get_docstring(ast.parse(script.read_bytes())).partition("\n")
    parts = json.loads(results.read_bytes())
    yield f"## {title.rstrip('.')}"
    yield method.strip("\n")
    for heading, part in parts.items():
        if heading:
            yield f"**{heading}**"
        yield markdown_table(part["csv"])
    machines = " and ".join(sorted({part["machine"] for part in parts.values()}))
    yield f"From [{script.name}](../benchmarks/{script.name}), on {machines}."


paragraphs = [text for path in sorted(BENCHMARKS.glob("results/*.json")) for text in section(path)]
print("\n\n".join([INTRODUCTION, *filter(None, paragraphs)]))
