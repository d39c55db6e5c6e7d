"""Find the columns of a table of steps, as a program or a spreadsheet has saved it."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from montezuma_backward.demos.schema import MAX_FRAMES
from montezuma_backward.errors import UserError

_SEPARATORS = (";", "\t", "|", ",", " ")  # a comma may also be in a number
_TITLE_LINES = 50
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(
    ("", "null", "none", "nan", "na", "n/a"), np.nan
)
Rows = Iterator[tuple[int, list[str]]]  # each with its line


def columns_of(data: bytes, role_of: Callable[[str], str | None]) -> dict[str, list[float]]:
    """With a header, the columns whose names have a role. Without one, actions and any rewards."""
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise UserError("It is not text in UTF-8. Save it as CSV (UTF-8).")
    lines = text.splitlines()
    tops = {
        separator: list(islice(_rows(lines, separator), _TITLE_LINES)) for separator in _SEPARATORS
    }
    for separator, top in tops.items():
        # The last such row: a title above the header may have the word too.
        headers = [(line, cells) for line, cells in top if "actions" in map(role_of, cells)]
        for line, cells in headers[-1:]:
            below = next((row for later, row in top if later > line), [])
            if len(below) >= min(len(cells), 2) and any(map(_is_number, below)):
                names = {index: name for index, name in enumerate(cells) if role_of(name)}
                return _read((row for row in _rows(lines, separator) if row[0] > line), names)
    return _without_header(lines, tops, role_of)


def _without_header(
    lines: list[str],
    tops: dict[str, list[tuple[int, list[str]]]],
    role_of: Callable[[str], str | None],
) -> dict[str, list[float]]:
    last = next((line.strip() for line in reversed(lines) if re.search(r"\d", line)), "")
    separator = next((one for one in _SEPARATORS if one in last), ",")
    for line, cells in tops[separator]:
        if any(map(role_of, cells)):
            raise UserError(
                f"Line {line} names its columns, but none `action` with numbers below it."
            )
        if all(map(_is_number, filter(None, cells))):
            break
    else:
        raise UserError("It holds no column of numbers. Give one action to a line.")
    rows = (row for row in _rows(lines, separator) if row[0] >= line)
    if line == tops[separator][-1][0]:  # all on one line
        return {"actions": [_number(cell, line) for cell in cells if cell]}
    used = [index for index, cell in enumerate(cells) if cell][:4]
    columns = list(_read(rows, {index: str(index) for index in used}).values())
    if len(columns) > 1 and (np.diff(columns[0]) == 1).all():  # it only numbers the rows
        del columns[0]
    if len(columns) > 2 or (len(columns) == 2 and not any(columns[1])):
        raise UserError("Its columns have no names. Add a header, with `action` and any `reward`.")
    return dict(zip(("actions", "rewards"), columns, strict=False))


def _rows(lines: list[str], separator: str) -> Rows:
    """Those that are not empty."""
    for number, line in enumerate(lines, 1):
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
        if any(cells := [cell.strip() for cell in cells]):
            yield number, cells


def _read(rows: Rows, names: dict[int, str]) -> dict[str, list[float]]:
    columns: dict[str, list[float]] = {name: [] for name in names.values()}
    if len(columns) < len(names):
        raise UserError("Two of its columns have the same name. Remove one.")
    for line, cells in islice(rows, MAX_FRAMES + 1):
        for index, name in names.items():
            columns[name].append(_number(cells[index] if index < len(cells) else "", line))
    return columns


def _number(cell: str, line: int = 0) -> float:
    """Actions and scores are whole, so a comma or space before three digits groups thousands."""
    if cell.lower() in _WORDS:
        return _WORDS[cell.lower()]
    grouped = re.fullmatch(r"-?[1-9]\d{0,2}([,\s']\d{3})+(\.0*)?", cell)
    try:
        return float(re.sub(r"[,\s']", "", cell) if grouped else cell.replace(",", "."))
    except ValueError as error:
        raise UserError(f"Line {line:,} has {cell!r:.30} where a number should be.") from error


def _is_number(cell: str) -> bool:
    try:
        return not np.isnan(_number(cell))
    except UserError:
        return False
