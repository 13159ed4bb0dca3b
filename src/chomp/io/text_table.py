"""Read a table of numbers from text, as spreadsheets and other programs save it."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from chomp.io.text_cells import MISSING, NUMBER, SPREADSHEET_ERROR, dialect, is_comment, trimmed
from chomp.io.text_layout import Layout, find_layout

# The layout is told from the lines that reach one of these limits, and as many again.
_SAMPLE_LINES, _SAMPLE_CHARACTERS, _SAMPLE_EMPTY_LINES = 200, 2**14, 10_000
_FEWEST_LINES = 12
_BLOCK_BYTES = 2**18
_QUANTITY = re.compile(r"\W{0,2}\d[\d.,\s]*(\W|\s[^\W\d]{1,3})?")  # such as 12%, or 3.5 mV


@dataclass(frozen=True)
class Table:
    """Columns of numbers or of text, before any is chosen as a trace or a clock."""

    values: np.ndarray  # (n_rows, n_columns); NaN in columns of text
    names: list[str] | None = None
    texts: dict[int, pd.Series] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)  # why a column cannot be used
    notes: list[str] = field(default_factory=list)


def read_text_table(path: Path, *, header: bool | None, decimal: str | None) -> Table:
    """Read numbers separated by commas, semicolons, tabs, bars or spaces. Empty cells are NaN."""
    try:
        sample = _first_lines(path)
        layout = find_layout(sample, header=header, decimal=decimal)
        frame, lines = _read_frame(path, layout, sample)
    except UnicodeError:
        raise ValueError("it is not UTF-8 text: save it as CSV UTF-8") from None
    except csv.Error as error:
        raise ValueError(str(error)) from None

    texts, faults = {}, {}
    for column in np.flatnonzero([kind.kind not in "iuf" for kind in frame.dtypes]).tolist():
        cells = _as_written(frame[column], layout.decimal)
        filled = cells.dropna()
        if len(filled) and not any(map(_is_numeric, filled.iloc[:: len(filled) // 100 + 1])):
            texts[column], frame[column] = cells, np.nan
            continue
        frame[column] = _numbers(cells, layout.decimal)
        if (bad := np.flatnonzero(frame[column].isna() & cells.notna())).size:
            line = lines[bad[0]] if lines else layout.n_lines_above + bad[0] + 1
            faults[column] = f"line {line}: {cells.iloc[bad[0]][:40]!r} is not a number"
    values = frame.to_numpy(float)
    values.flags.writeable = True  # the frame is ours, so there is no need for a copy
    return Table(values, layout.names, texts, faults)


def _first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    size = n_telling = 0
    with path.open(encoding="utf-8-sig", newline="") as file:
        for line in file:
            lines.append(line)
            if re.search("[1-9]", line):  # gaps and zeros tell little
                size, n_telling = size + len(line), n_telling + 1
            is_enough = size > _SAMPLE_CHARACTERS or n_telling > _SAMPLE_LINES
            if is_enough or len(lines) > _SAMPLE_EMPTY_LINES:
                break
        lines += islice(file, max(_FEWEST_LINES, len(lines)))
    if any("\0" in line for line in lines):
        raise UnicodeError
    return lines


def _read_frame(
    path: Path, layout: Layout, sample: Sequence[str]
) -> tuple[pd.DataFrame, list[int] | None]:
    """Parse the rows. If any looks odd, check each line, and return the rows' line numbers too."""
    above = "".join(sample[: layout.n_lines_above])
    # pandas is fastest given a path. It skips rows, not lines, and a quoted name may span two.
    if not any(line.count('"') % 2 for line in sample[: layout.n_lines_above]):
        options = {
            "skiprows": layout.n_lines_above,
            "skipinitialspace": f"{layout.separator} " in sample[-1],
        }
        for dtype in [None] if layout.has_text else [float, None]:
            with suppress(ValueError, pd.errors.ParserWarning):  # the check of each line says why
                frame = _parse(path.absolute(), layout, dtype=dtype, **options)
                if _is_regular(frame, path, layout, above.count(layout.separator)):
                    return frame, None
                break
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows, lines = _checked_rows(islice(file, layout.n_lines_above, None), layout)
    return _parse(rows, layout), lines


def _parse(source: Path | IO[str], layout: Layout, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        return pd.read_csv(
            source,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            header=None,
            names=range(layout.width),
            index_col=False,
            na_values=MISSING,
            keep_default_na=False,
            skip_blank_lines=layout.width > 1,
            **options,
        )


def _is_regular(frame: pd.DataFrame, path: Path, layout: Layout, n_above: int) -> bool:
    """Say whether there can be no comments, and no short lines, which pandas pads with NaN."""
    first, last = frame[0], frame[layout.width - 1]
    is_text = first.dtype.kind not in "iuf"
    if is_text and (layout.width == 1 or first.astype("string").str.startswith("#").any()):
        return False
    if not last.hasnans:
        return True
    if layout.width == 1 or layout.separator == " ":
        return False
    block, n_separators = np.empty(_BLOCK_BYTES, np.uint8), 0
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(block.data):
            n_separators += int(np.count_nonzero(block[:size] == ord(layout.separator)))
    return n_separators == n_above + len(frame) * (layout.width - 1)


def _checked_rows(text: Iterable[str], layout: Layout) -> tuple[IO[str], list[int]]:
    """Return the rows without comments and blank lines, and the line of each."""
    rows, lines, blank_line = io.StringIO(), [], 0
    writer = csv.writer(rows, delimiter=layout.separator)
    reader = csv.reader((line.lstrip(" ") for line in text), **dialect(layout.separator))
    for cells in reader:
        line, cells = layout.n_lines_above + reader.line_num, trimmed(cells, layout.separator)
        if not cells:
            blank_line = blank_line or line
        elif not is_comment(cells[0]):
            if blank_line and layout.width == 1:
                raise ValueError(
                    f"line {blank_line} is empty: write NaN there for a missing frame, or delete it"
                )
            if len(cells) < layout.width or any(cells[layout.width :]):
                raise ValueError(f"line {line} has {len(cells)} cells, and others {layout.width}")
            writer.writerow(cells[: layout.width])
            lines.append(line)
    rows.seek(0)
    return rows, lines


def _as_written(column: pd.Series, decimal: str) -> pd.Series:
    """Return a column as text. pandas converts a long file in pieces, so some may be numbers."""
    if column.dtype == object:
        column = column.map(lambda x: str(x).replace(".", decimal) if isinstance(x, float) else x)
    cells = column.astype("string").str.strip()
    return cells.mask(cells.isin(MISSING) | cells.str.fullmatch(SPREADSHEET_ERROR).fillna(False))


def _is_numeric(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _QUANTITY.fullmatch(cell))


def _numbers(cells: pd.Series, decimal: str) -> np.ndarray:
    """Convert what pandas left as text, such as grouped thousands. Anything else becomes NaN."""
    cells = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    groupers = r"[.' ]" if decimal == "," else r"[,' ]"
    is_grouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({groupers}\d{{3}})+(\{decimal}\d*)?")
    cells = cells.mask(is_grouped.fillna(False), cells.str.replace(groupers, "", regex=True))
    numbers = pd.to_numeric(cells.str.replace(decimal, "."), errors="coerce")
    return numbers.to_numpy(float, na_value=np.nan)
