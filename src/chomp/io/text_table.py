"""Read a table of numbers from text, as spreadsheets and other programs save it."""

import csv
import math
import re
import statistics
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

_SAMPLE_LINES = 200
_MISSING = re.compile(r"|na|n/a|<na>|null|none|#n/?[av]|#[a-z/0]+[!?]", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]\S*(\s+\D.*)?")
_WHOLE = re.compile(r"\s*\d+\s*")
_DECIMAL = re.compile(r"\d[.,．]\d{2}")
_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")

csv.field_size_limit(2**30)


class TextTable(NamedTuple):
    """Numbers, with the names above them and the first column of text, where there are any."""

    values: np.ndarray
    header: list[str] | None
    labels: list[str] | None


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_text_table(path: Path) -> TextTable:
    """Read numbers separated by commas, semicolons, tabs, bars or spaces.

    Titles, comments, blank lines and columns of words are skipped. An empty cell is NaN.
    """
    try:
        with path.open(encoding="utf-8-sig") as file:
            sample = list(islice(file, _SAMPLE_LINES))
            if any("\0" in line for line in sample):
                raise UnicodeError
            return _read(_rows(chain(sample, file), _separator(sample)))
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _separator(sample: list[str]) -> str:
    """Choose by the later lines, which are past any title."""
    lines = [line.strip(" \n") for line in sample if line.strip()]
    later = lines[len(lines) // 2 :]
    for separator in "\t;|,":
        if 2 * sum(separator in line for line in later) > len(later):
            break
    else:
        return " " if all(" " in line for line in later[: len(later) // 2 + 1]) else ";"
    # One column with decimal commas gives itself away by its header, or by digits such as ",05".
    split = separator == "," and all(re.fullmatch(r"-?\d+(,\d+([eE].\d+)?)?", s) for s in later)
    if split:
        above = [line for line in lines if not re.match(r"-?\d", line)]
        if (above and "," not in above[-1]) or any(re.search(r",0\d", line) for line in lines):
            return ";"
    return separator


def _rows(lines: Iterable[str], separator: str) -> Iterator[_Row]:
    lines = (line.strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (_Row(reader.line_num, cells) for cells in reader)


def _number(cell: str) -> float | None:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if _MISSING.fullmatch(text):
        return math.nan
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and _number(cells[0]) is None


def _text_columns(rows: list[_Row], width: int) -> list[int]:
    """The first column may hold any text, such as dates; the others only words."""
    full = [row.cells for row in rows[:9] if len(row.cells) == width]

    def is_text(cell: str, column: int) -> bool:
        return (column == 0 or bool(_WORD.fullmatch(cell))) and _number(cell) is None

    return [i for i in range(width) if 2 * sum(is_text(row[i], i) for row in full) > len(full)]


def _is_data(cells: list[str], under_names: bool) -> bool:
    """A row of measurements with one bad cell must not pass for a header."""
    filled = [cell for cell in cells if cell.strip()]
    numbers = [cell for cell in filled if _number(cell) is not None]
    if under_names and len(cells) == 1 and _DECIMAL.search(cells[0]):
        return True
    if not numbers or 2 * len(numbers) < len(filled):
        return False
    return len(numbers) == len(filled) or under_names or not all(map(_WHOLE.fullmatch, numbers))


def _is_numbering(first: list[str], later: list[_Row]) -> bool:
    """Tell a header of numbers, as pandas writes for unnamed columns, from a first frame."""
    names = first if first[0].strip() else first[1:]
    if not names or not all(map(_WHOLE.fullmatch, names)) or len(set(names)) < len(names):
        return False
    numbers = list(map(int, names))
    if len(names) > 2 and numbers[0] < 2 and numbers == [*range(numbers[0], numbers[-1] + 1)]:
        return True
    whole = [bool(_WHOLE.fullmatch(row.cells[-1].lstrip("-"))) for row in later]
    return not any(whole)


def _check_commas(rows: list[_Row]) -> None:
    """Refuse a table in which commas may just as well separate thousands."""
    cells = [(row.line, cell.strip()) for row in rows for cell in row.cells[:100]]
    with_comma = [(line, cell) for line, cell in cells if "," in cell]
    others = any(re.fullmatch(r"-?\d{3}", cell) for _, cell in cells)
    if with_comma and others and all(_GROUPED.fullmatch(cell) for _, cell in with_comma):
        line, cell = with_comma[0]
        raise ValueError(
            f"line {line}: the comma in {cell!r} may mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator"
        )


def _read(rows: Iterator[_Row]) -> TextTable:
    sample = list(islice(rows, _SAMPLE_LINES))
    filled = [row for row in sample if any(map(str.strip, row.cells))]
    later = filled[len(filled) // 2 :]
    if not later:
        raise ValueError("the file is empty")
    width = statistics.mode(len(row.cells) for row in later)
    texts = _text_columns(later, width)
    header, start = _find_header(filled, width, texts)
    body = chain((row for row in sample if row.line > start), rows)
    values, labels = _read_body(body, width, texts)
    if header:
        header = [name.strip() for name in [header[0].removeprefix("#"), *header[1:]]]
        header = header[not header[0] and len(header) > width :]  # the "#" of numpy.savetxt
        if any(header[width:]):
            raise ValueError(f"the header has {len(header)} names, and the rows {width} values")
        # R leaves out the name of the column that numbers the rows.
        header = _without(([""] * (width - len(header)) + header)[:width], texts)
    if values.shape[1] > 1 and np.isnan(values[:, -1]).all() and not (header and header[-1]):
        values, header = values[:, :-1], header and header[:-1]  # each line ends in a separator
    return TextTable(values, header, labels or None)


def _without(cells: list[str], columns: list[int]) -> list[str]:
    return [cell for i, cell in enumerate(cells) if i not in columns] if columns else cells


def _find_header(rows: list[_Row], width: int, texts: list[int]) -> tuple[list[str] | None, int]:
    """Return the names, if any, and the last line above the numbers."""
    titles: list[list[str]] = []
    for index, (_, cells) in enumerate(rows):  # noqa: B007
        is_wide = len(cells) >= width - (width > 2)
        under_names = bool(titles) and all(_number(cell) is None for cell in titles[-1])
        if is_wide and not _is_comment(cells) and _is_data(_without(cells, texts), under_names):
            break
        if is_wide and (width < 3 or 2 * sum(map(bool, cells)) > width):  # not a padded title
            titles.append(cells)
    else:
        raise ValueError("it holds no rows of numbers")
    _check_commas(rows[index:])
    if not titles and rows[index + 1 :] and _is_numbering(cells, rows[index + 1 :]):
        return cells, rows[index].line
    # A row of units or of states may follow the names, and repeats itself more.
    header = max(reversed(titles) if width == 1 else titles, key=_count_names, default=None)
    return header, rows[index - 1].line if index else 0


def _count_names(cells: list[str]) -> int:
    return sum(any(map(str.isalnum, cell)) for cell in set(cells))


def _read_body(rows: Iterable[_Row], width: int, texts: list[int]) -> tuple[np.ndarray, list[str]]:
    values, labels = array("d"), []
    n_rows = n_kept = blank_line = 0
    for line, cells in rows:
        if not cells or (len(cells) == 1 and cells[0].isspace()):
            blank_line = blank_line or (line if n_rows else 0)
            continue
        if _is_comment(cells):
            continue
        if blank_line and width == 1:
            raise ValueError(
                f"line {blank_line} is empty: write NaN there for a missing frame, or delete it"
            )
        if any(map(str.strip, cells[width:])) or len(cells) < width:
            raise ValueError(f"line {line} has {len(cells)} cells, and other lines {width}")
        try:
            values.fromlist(list(map(float, _without(cells[:width], texts))))
        except ValueError:
            values.fromlist(_parse(cells[:width], texts, line))
        labels += [cells[column].strip() for column in texts[:1]]
        n_rows += 1
        n_kept = n_rows if any(cells) else n_kept  # spreadsheets leave empty rows at the end
    return np.frombuffer(values).reshape(n_rows, -1)[:n_kept], labels[:n_kept]


def _parse(cells: list[str], texts: list[int], line: int) -> list[float]:
    numbers = []
    for column, cell in enumerate(cells):
        if column in texts:
            continue
        if (number := _number(cell)) is None:
            raise ValueError(f"line {line}, column {column + 1}: {cell[:40]!r} is not a number")
        numbers.append(number)
    return numbers
