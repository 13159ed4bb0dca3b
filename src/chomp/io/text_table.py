"""Read a table of numbers from text, as spreadsheets and other programs save it."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from chomp.io.text_cells import MISSING, NUMBER, dialect, is_comment, trimmed
from chomp.io.text_layout import Layout, find_layout

# The layout is told from this many lines, or from fewer if they are very long.
_MOST_LINES, _FEWEST_LINES, _SAMPLE_CHARACTERS = 400, 12, 2**19
_MOST_EMPTY_LINES = 10_000
_BLOCK_BYTES = 2**20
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
        cells = frame[column].astype("string").str.strip()
        cells = cells.mask(cells.isin(MISSING))
        filled = cells.dropna()
        if len(filled) and not any(map(_is_numeric, filled.iloc[:: len(filled) // 100 + 1])):
            texts[column], frame[column] = cells, np.nan
            continue
        frame[column] = _numbers(cells, layout.decimal)
        if (bad := np.flatnonzero(frame[column].isna() & cells.notna())).size:
            line = lines[bad[0]] if lines else f"{layout.n_lines_above + bad[0] + 1}"
            faults[column] = f"line {line}: {cells.iloc[bad[0]][:40]!r} is not a number"
    return Table(frame.to_numpy(float), layout.names, texts, faults)


def _first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    size = n_telling = 0
    with path.open(encoding="utf-8-sig", newline="") as file:
        for line in file:
            if "\0" in line:
                raise UnicodeError
            lines.append(line)
            size += len(line)
            n_telling += bool(re.search("[1-9]", line))  # gaps and zeros tell little
            if n_telling >= (_FEWEST_LINES if size > _SAMPLE_CHARACTERS else _MOST_LINES):
                break
            if len(lines) >= _MOST_EMPTY_LINES:
                break
    return lines


def _read_frame(
    path: Path, layout: Layout, sample: Sequence[str]
) -> tuple[pd.DataFrame, list[int] | None]:
    """Parse the rows. If any looks odd, check each line, and return the rows' line numbers too."""
    with path.open("rb") as file:
        start = len(codecs.BOM_UTF8) * (file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8)
        start += len("".join(sample[: layout.n_lines_above]).encode())
        file.seek(start)
        try:
            frame = _parse(file, layout)
            file.seek(start)
            if _is_regular(frame, file, layout):
                return frame, None
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            pass  # the check of each line says what is wrong
        file.seek(start)
        with io.TextIOWrapper(file, "utf-8", newline="") as text:
            rows, lines = _checked_rows(text, layout)
    return _parse(rows, layout), lines


def _parse(source: IO, layout: Layout) -> pd.DataFrame:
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
            skipinitialspace=True,
            skip_blank_lines=layout.width > 1,
        )


def _is_regular(frame: pd.DataFrame, file: IO[bytes], layout: Layout) -> bool:
    """Say whether there can be no comments, and no short lines, which pandas pads with NaN."""
    first, last = frame[0], frame[layout.width - 1]
    if first.dtype.kind not in "iuf" and first.astype("string").str.startswith("#").any():
        return False
    if not last.hasnans:
        return True
    if layout.width == 1 or layout.separator == " ":
        return False
    blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
    n_separators = sum(block.count(layout.separator.encode()) for block in blocks)
    return n_separators == len(frame) * (layout.width - 1)


def _checked_rows(text: IO[str], layout: Layout) -> tuple[IO[str], list[int]]:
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
