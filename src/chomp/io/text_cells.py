"""How a text table writes its cells: the separator, the decimal mark, and what is a number."""

import csv
import re
from collections.abc import Sequence

MISSING = [
    "",
    *(
        spelling
        for word in ("NaN", "-NaN", "NA", "N/A", "<NA>", "Null", "None")
        for spelling in (word, word.lower(), word.upper())
    ),
    *("#N/A", "#NV"),
]
SPREADSHEET_ERROR = re.compile(r"#[^\W\d][\w/]*[!?]")  # such as #DIV/0!, in any language
NUMBER = re.compile(
    r"[-+−]?(\d[\d.,．'\s]*|[.,]\d+)([eE][-+−]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE
)

WHOLE = re.compile(r"\d+")
_QUOTED = re.compile(r'"[^"]*"')

csv.field_size_limit(2**30)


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
    return start.startswith("#") and is_text(start)


def is_text(cell: str) -> bool:
    """Say whether a cell holds neither a number nor a mark for a missing one."""
    return not (NUMBER.fullmatch(cell) or cell in MISSING or SPREADSHEET_ERROR.fullmatch(cell))


def find_separator(lines: Sequence[str], decimal: str | None) -> str:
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
    heading = next((line for line in reversed(lines) if is_text(line)), "")
    if decimal or "," in heading:
        return ";" if decimal == "," else ","
    if any(re.search(r",0\d|-0,|[eE]|,\d{8}", line) for line in lines if not is_text(line)):
        return ";"
    if heading or all(re.search(r",\d$|^[^,]*$", line) for line in later):
        raise ValueError(
            f"the comma in {later[0]!r} may mark decimals or separate two columns. "
            "Give `decimal` as ',' for the first, or '.' for the second"
        )
    return ","


def find_decimal(columns: Sequence[Sequence[str]], separator: str) -> str:
    """Return the mark before the decimals. Refuse one that may as well group thousands."""
    numbers = [cell for column in columns for cell in column]
    if both := next((cell for cell in numbers if "," in cell and "." in cell), None):
        return max(",.", key=both.rindex)
    mark = max(
        ",." if separator == ";" else ".,", key=lambda mark: sum(mark in cell for cell in numbers)
    )
    grouped = re.compile(rf"-?[1-9]\d{{0,2}}(\{mark}\d{{3}})+")
    marked = [cell for cell in numbers if mark in cell]
    if not marked or not all(map(grouped.fullmatch, marked)):
        return mark
    # Semicolons come with decimal commas. Whole numbers beside 1,024 hint at thousands.
    is_usual = (mark == ",") == (separator == ";")
    is_mixed = any(
        any(map(WHOLE.fullmatch, column)) and any(map(grouped.fullmatch, column))
        for column in columns
    )
    if not is_usual or (is_mixed and separator == ";"):
        raise ValueError(
            f"the {mark!r} in {marked[0]!r} may mark decimals or thousands. "
            "Give `decimal` as ',' or '.', whichever marks decimals"
        )
    return mark
