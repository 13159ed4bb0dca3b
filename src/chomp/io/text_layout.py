"""Tell from its first lines how a text table is written, and where its names and numbers start."""

import csv
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

MISSING = [
    "",
    *(
        spelling
        for word in ("NaN", "-NaN", "NA", "N/A", "<NA>", "Null", "None")
        for spelling in (word, word.lower(), word.upper())
    ),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?"),  # a spreadsheet's errors
]
NUMBER = re.compile(r"[-+−]?(\d[\d.,'\s]*|[.,]\d+)([eE][-+−]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)

_WHOLE = re.compile(r"\d+")
_QUOTED = re.compile(r'"[^"]*"')
_COLUMNS_LOOKED_AT = 50
_LONG_NUMBERING = 5  # no frame reads 0, 1, 2, 3, 4 by chance
_PYTHON_DIGITS = {16, 17}  # spreadsheets write at most 15

csv.field_size_limit(2**30)


@dataclass(frozen=True)
class Layout:
    """How to parse a table. ``separator`` is a space for any run of spaces."""

    separator: str
    decimal: str
    width: int
    n_lines_above: int
    names: list[str] | None


class _Row(NamedTuple):
    line: int  # the last that it takes up, from 1
    cells: list[str]


def find_layout(lines: Sequence[str], *, header: bool | None, decimal: str | None) -> Layout:
    """Apply the rules in docs/files.md. ``header`` and ``decimal`` overrule them."""
    separator = _separator(lines, decimal)
    reader = csv.reader(map(str.lstrip, lines, " " * len(lines)), **dialect(separator))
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
    decimal = decimal or _decimal(body, numeric, separator)
    return Layout(separator, decimal, width, n_lines_above, names)


def dialect(separator: str) -> dict:
    """Return the options of ``csv.reader`` for a layout's separator."""
    return {"delimiter": separator, "skipinitialspace": True}


def trimmed(cells: list[str], separator: str) -> list[str]:
    """Return the cells without the spaces around them, or none if the line is blank."""
    if len(cells) == 1 and cells[0].isspace():
        return []
    cells = [cell.strip() for cell in cells]
    if separator == " " and cells[:1] == ["#"]:
        cells[:2] = ["".join(cells[:2])]
    return cells[:-1] if separator == " " and cells[-1:] == [""] else cells


def is_comment(start: str) -> bool:
    """Say whether a line that starts with this cell is a comment, which ``#N/A`` is not."""
    return start.startswith("#") and start not in MISSING


def _is_text(cell: str) -> bool:
    return cell not in MISSING and not NUMBER.fullmatch(cell)


def _is_text_column(rows: Sequence[_Row], column: int) -> bool:
    cells = [row.cells[column] for row in rows]
    return sum(map(_is_text, cells)) > sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _cells(row: _Row, columns: Sequence[int]) -> list[str]:
    return [row.cells[n] for n in columns if n < len(row.cells)]


def _has_text(row: _Row, numeric: Sequence[int]) -> bool:
    return any(map(_is_text, _cells(row, numeric)))


def _separator(lines: Sequence[str], decimal: str | None) -> str:
    """Choose by the later lines, which are past any title."""
    lines = [line.strip(" \r\n") for line in lines if line.strip() and not line.startswith("# ")]
    later = [_QUOTED.sub("0", line) for line in lines[len(lines) // 2 :]]

    def most_have(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in later) > len(later)

    for separator in "\t;|":
        if most_have(re.escape(separator)):
            return separator
    if most_have(r"^\S*\d,\d+ +-?\d+,\d") or not most_have(","):
        return " " if most_have(r"\S +\S") else ";"
    if not all(re.fullmatch(r"-?\d+(,\d+([eE].\d+)?)?", line) for line in later):
        return ","
    # One column with decimal commas, or two of whole numbers.
    heading = next((line for line in reversed(lines) if _is_text(line)), "")
    if decimal or "," in heading:
        return ";" if decimal == "," else ","
    if any(re.search(r",0\d|-0,|[eE]", line) for line in lines if not _is_text(line)):
        return ";"
    if heading or all(re.search(r",\d$|^[^,]*$", line) for line in later):
        raise ValueError(
            f"the comma in {later[0]!r} may mark decimals or separate two columns. "
            "Give `decimal` as ',' for the first, or '.' for the second"
        )
    return ","


def _decimal(body: Sequence[_Row], numeric: Sequence[int], separator: str) -> str:
    """Return the mark before the decimals. Refuse one that may as well group thousands."""
    columns = [_numbers_in(body, place) for place in numeric]
    numbers = [cell for column in columns for cell in column]
    if both := next((cell for cell in numbers if "," in cell and "." in cell), None):
        return max(",.", key=both.rindex)
    mark = max(".,", key=lambda mark: sum(mark in cell for cell in numbers))
    grouped = re.compile(rf"-?[1-9]\d{{0,2}}(\{mark}\d{{3}})+")
    marked = [cell for cell in numbers if mark in cell]
    if not marked or not all(map(grouped.fullmatch, marked)):
        return mark
    # Semicolons come with decimal commas. Whole numbers beside 1,024 hint at thousands.
    is_usual = mark == "." or separator == ";"
    is_mixed = any(
        any(map(_WHOLE.fullmatch, column)) and any(map(grouped.fullmatch, column))
        for column in columns
    )
    if not is_usual or (is_mixed and separator == ";"):
        raise ValueError(
            f"the {mark!r} in {marked[0]!r} may mark decimals or thousands. "
            "Give `decimal` as ',' or '.', whichever marks decimals"
        )
    return mark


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
            is_measured = is_named or not all(map(_WHOLE.fullmatch, numbers))
            if is_full and numbers and is_measured and 2 * len(numbers) >= len(cells):
                return row
            is_named |= is_full and len({*cells} - {*MISSING, *numbers}) == len(cells)
        elif not any(cells) or (not is_full and any(map(_is_text, row.cells))):
            continue
        elif header is False or is_named or not (is_full and numbers and rows[place + 1 :]):
            return row
        elif header or _is_names(row, rows[place + 1 :], numeric):
            is_named = True
        else:
            return row
    raise ValueError("it holds no rows of numbers")


def _is_names(row: _Row, below: Sequence[_Row], numeric: Sequence[int]) -> bool:
    """Tell names that are numbers, as pandas writes them, from a first frame."""
    corner, labels = row.cells[0], [each.cells[0] for each in below]
    if not corner and (0 not in numeric or _mostly_rise(labels)) and all(labels):
        return True  # above the labels of the rows
    cells = _cells(row, numeric)
    if not all(map(_WHOLE.fullmatch, cells)) or len(set(cells)) < len(cells):
        return False
    columns = [_numbers_in(below, place) for place in numeric]
    under = [cell for column in columns for cell in column]
    is_written_apart = not any(_WHOLE.fullmatch(cell.lstrip("-")) for cell in under)
    if len(cells) > 1 and is_written_apart:
        return True
    numbers = [int(cell) for cell in cells]
    if numbers[0] > (len(cells) > 1) or any(b != a + 1 for a, b in pairwise(numbers)):
        return False
    stands_out = all(
        not min(values) <= number <= max(values)
        for number, column in zip(numbers, columns, strict=True)
        if (values := _values(column))
    )
    if len(cells) >= _LONG_NUMBERING or (len(cells) > 2 and stands_out):
        return True
    if len(cells) == 1 and is_written_apart:  # a lone 0, which pandas would write as 0.0
        decimals = [re.split("[.,]", cell)[-1] for cell in under]
        n_digits = {len(re.sub(r"[eE].*|\D", "", cell).lstrip("0")) for cell in under}
        is_padded = len({*map(len, decimals)}) == 1 and any(each[-1] == "0" for each in decimals)
        if not is_padded and ("0" in decimals or n_digits & _PYTHON_DIGITS):
            return True
        if is_padded and len(decimals[0]) > 1 and not stands_out:
            return False
    raise ValueError(
        f"line {row.line} ({', '.join(cells)}) may hold the traces' names or their first frame: "
        "pass `header` for names, or `no_header` for a frame"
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
    best = max(rows, key=lambda cells: len({*cells[1:]} - {""}))
    corners = (cells[0] for cells in reversed(rows) if cells[0])
    return [best[0] or next(corners, ""), *best[1:]]


def _check_is_title(above: Sequence[_Row], width: int) -> None:
    if above and sum(map(bool, above[-1].cells)) > 1 and not is_comment(above[-1].cells[0]):
        line, cells = above[-1]
        raise ValueError(
            f"line {line} has {len(cells)} names, and the rows {width} values. "
            "If it is a title, pass `no_header`"
        )
