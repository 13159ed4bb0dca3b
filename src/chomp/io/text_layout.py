"""Tell from its first lines how a text table is written, and where its names and numbers start."""

import csv
import operator
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from typing import NamedTuple

from chomp.io.text_cells import (
    MISSING,
    NUMBER,
    WHOLE,
    dialect,
    find_decimal,
    find_separator,
    is_comment,
    is_text,
    trimmed,
)

_COLUMNS_LOOKED_AT = 50
# No frame reads 0, 1, 2, 3, 4 by chance, nor 0, 1, 2 if the other frames are far from that.
_LONG_NUMBERING, _SHORT_NUMBERING = 5, 3
_PYTHON_DIGITS = {16, 17}  # spreadsheets write at most 15


@dataclass(frozen=True)
class Layout:
    """How to parse a table. ``separator`` is a space for any run of spaces."""

    separator: str
    decimal: str
    width: int
    n_lines_above: int
    names: list[str] | None
    has_text: bool  # in any column of the rows looked at


class _Row(NamedTuple):
    line: int  # the last that it takes up, from 1
    cells: list[str]


def find_layout(lines: Sequence[str], *, header: bool | None, decimal: str | None) -> Layout:
    """Apply the rules in docs/files.md. ``header`` and ``decimal`` overrule them."""
    separator = find_separator(lines, decimal)
    reader = csv.reader((line.lstrip(" ") for line in lines), **dialect(separator))
    rows = [_Row(reader.line_num, trimmed(cells, separator)) for cells in reader]
    filled = [row for row in rows if any(row.cells) and not is_comment(row.cells[0])]
    if not filled:
        raise ValueError("the file is empty")
    later = filled[len(filled) // 2 :]
    width = statistics.mode(len(row.cells) for row in reversed(later))
    later = [row for row in later if len(row.cells) == width]
    numeric = [n for n in range(min(width, _COLUMNS_LOOKED_AT)) if not _is_text_column(later, n)]

    first = _first_frame(filled, width, numeric, header)
    above = [row for row in rows if row.line < first.line]
    body = [row for row in filled if row.line >= first.line]
    headings = [] if header is False else _headings(above, width, body)
    if headings:  # rows without numbers below the names are missing frames
        n_lines_above = max(row.line for row in above if row in headings or _has_text(row, numeric))
    else:
        titles = [row for row in above if _has_text(row, numeric) or len(row.cells) != width]
        n_lines_above = above[-1].line if any(any(row.cells) for row in titles) else 0
        if header is None and separator != " ":
            _check_is_title(above, width)
    names = _names(headings, width, body) if headings else None
    decimal = decimal or find_decimal(
        [_numbers_in(body, n) for n in numeric], separator * (width > 1)
    )
    has_text = len(numeric) < min(width, _COLUMNS_LOOKED_AT) or is_text(later[-1].cells[-1])
    return Layout(separator, decimal, width, n_lines_above, names, has_text)


def _is_text_column(rows: Sequence[_Row], column: int) -> bool:
    cells = [row.cells[column] for row in rows]
    return sum(map(is_text, cells)) > sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _cells(row: _Row, columns: Sequence[int]) -> list[str]:
    return [row.cells[n] for n in columns if n < len(row.cells)]


def _has_text(row: _Row, numeric: Sequence[int]) -> bool:
    return any(map(is_text, _cells(row, numeric)))


def _first_frame(
    rows: Sequence[_Row], width: int, numeric: Sequence[int], header: bool | None
) -> _Row:
    """Return the first row of measurements."""
    is_named = False  # whether a row above gave each column a name of its own
    for place, row in enumerate(rows):
        cells, is_full = _cells(row, numeric), len(row.cells) == width
        numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
        if _has_text(row, numeric):
            # A frame with one bad cell must not pass for names.
            is_measured = is_named or not all(map(WHOLE.fullmatch, numbers))
            if is_full and numbers and is_measured and 2 * len(numbers) >= len(cells):
                return row
            if is_named and width == 1 and re.search(r"\d[.,]\d\d", row.cells[0]):
                return row
            is_named |= is_full and len({*cells} - {*MISSING, *numbers}) == len(cells)
        elif not any(cells) or (not is_full and any(map(is_text, row.cells))):
            continue
        elif header is False or is_named or not (is_full and numbers and rows[place + 1 :]):
            return row
        elif header or _is_names(row, rows[place + 1 :], numeric):
            is_named = bool(header or row.cells[0]) and len(set(cells)) == len(cells)
        else:
            return row
    raise ValueError("it holds no rows of numbers")


def _is_names(row: _Row, below: Sequence[_Row], numeric: Sequence[int]) -> bool:
    """Tell names that are numbers, as pandas writes them, from a first frame."""
    labels = list(dropwhile(operator.not_, (each.cells[0] for each in below)))
    if not row.cells[0] and labels and all(labels) and (0 not in numeric or _mostly_rise(labels)):
        return True  # a corner is empty above the labels of the rows
    numeric = [place for place in numeric if place or row.cells[0]]
    cells = _cells(row, numeric)
    if not all(map(WHOLE.fullmatch, cells)) or (len(cells) > 1 and len(set(cells)) == 1):
        return False
    numbers = [int(cell) for cell in cells]
    is_numbering = numbers[0] <= (len(cells) > 1) and all(b == a + 1 for a, b in pairwise(numbers))
    columns = [_numbers_in(below, place) for place in numeric]
    under = [cell for column in columns for cell in column]
    stands_out = all(map(_is_far_from, numbers, columns))
    if is_numbering and len(cells) >= (_SHORT_NUMBERING if stands_out else _LONG_NUMBERING):
        return True
    if not any(WHOLE.fullmatch(cell.lstrip("-")) for cell in under):
        if len(cells) > 1:
            return len(set(cells)) == len(cells) or stands_out
        if not is_numbering:
            return False
        # A lone 0. pandas would write a frame as 0.0, and pads no number with zeros.
        decimals = [re.split("[.,]", cell)[-1] for cell in under]
        n_digits = {len(re.sub(r"[eE].*|\D", "", cell).lstrip("0")) for cell in under}
        is_padded = len({*map(len, decimals)}) == 1 and any(each[-1] == "0" for each in decimals)
        if not is_padded and ("0" in decimals or n_digits & _PYTHON_DIGITS):
            return True
        if is_padded and len(decimals[0]) > 1 and not stands_out:
            return False
    if is_numbering or (stands_out and len(cells) > 1):
        raise ValueError(
            f"line {row.line} ({', '.join(cells[:5])}) may hold the traces' names or their first "
            "frame: pass `header` for names, or `no_header` for a frame"
        )
    return False


def _is_far_from(number: int, cells: Sequence[str]) -> bool:
    """Say whether a number lies further from the later values than they do from each other."""
    values = _values(cells[1:])  # the next row may be names too
    return bool(values) and not 2 * min(values) - max(values) <= number <= 2 * max(values) - min(
        values
    )


def _numbers_in(rows: Sequence[_Row], column: int) -> list[str]:
    return [cell for row in rows for cell in _cells(row, [column]) if NUMBER.fullmatch(cell)]


def _values(cells: Sequence[str]) -> list[float]:
    plain = (cell for cell in cells if re.fullmatch(r"-?\d+([.,]\d*)?([eE][-+]?\d+)?", cell))
    return [float(cell.replace(",", ".")) for cell in plain]


def _mostly_rise(cells: Sequence[str]) -> bool:
    steps = [after > before for before, after in pairwise(_values(cells))]
    return sum(steps) >= 0.9 * len(steps)


def _headings(above: Sequence[_Row], width: int, body: Sequence[_Row]) -> list[_Row]:
    """Return the last block of rows that have a cell for each column, most of them filled."""
    block: list[_Row] = []
    for row in reversed(above):
        cells = _as_names(row, width, body)
        if cells and any(cell not in MISSING for cell in cells[width > 1 :]):
            if 2 * sum(map(bool, cells[1:])) >= width - 1:
                block.insert(0, row)
        elif block:
            break
    uncommented = [row for row in block if not is_comment(row.cells[0])]
    return uncommented or block[-1:]


def _as_names(row: _Row, width: int, body: Sequence[_Row]) -> list[str] | None:
    cells = row.cells
    if cells and is_comment(cells[0]):  # as numpy.savetxt writes its header
        cells = [cells[0].removeprefix("#").strip(), *cells[1:]]
    elif len(cells) == width - 1 > 1:  # R leaves out the name of the rows' labels
        cells = ["", *cells] if any(each.cells[-1] for each in body) else [*cells, ""]
    return cells[:width] if len(cells) >= width and not any(cells[width:]) else None


def _names(headings: Sequence[_Row], width: int, body: Sequence[_Row]) -> list[str]:
    """Take the row with the most different names, since units and states repeat themselves."""
    rows = [_as_names(row, width, body) or [] for row in headings]
    rows = rows[::-1] if width == 1 else rows
    best = max(rows, key=lambda cells: (len({*cells[1:]} - {""}), any(map(is_text, cells[1:]))))
    corners = (cells[0] for cells in reversed(rows) if cells[0])
    return [best[0] or next(corners, ""), *best[1:]]


def _check_is_title(above: Sequence[_Row], width: int) -> None:
    if above and sum(map(bool, above[-1].cells)) > 1 and not is_comment(above[-1].cells[0]):
        line, cells = above[-1]
        raise ValueError(
            f"line {line} has {len(cells)} names, and the rows {width} values. "
            "If it is a title, pass `no_header`"
        )
