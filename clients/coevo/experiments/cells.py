"""Delimited text as rows of cells, and cells as numbers, in the spellings that spreadsheets use."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, NoReturn

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument, check_count, quote
from coevo.records.reports import MAX_FIGURE

MAX_LINES = 2**22
MAX_LINE_CHARACTERS = 2**24
# Short rows are filled up, so what counts is the rows times the widest of them.
MAX_CELLS = 2**24

# Each decimal mark, with the other one, which may then group thousands.
DECIMAL_MARKS = {".": ",", ",": "."}
INTEGER = re.compile(r"[+-]?\d+")

_MISSING = re.compile(r"[+-]?(nan|inf|infinity)|n/?a|null|none|-|#[A-Z/0]+[!?]?", re.IGNORECASE)
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}'\s]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in DECIMAL_MARKS.items()
}
_SAMPLE_LINES = 200


class Row(NamedTuple):
    """`place` names the row in messages, as in "line 3"."""

    place: str
    cells: list[str]


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def is_value(cell: str) -> bool:
    """Whether a cell is a number or is meant as one: NaN and its kin, or digits without letters."""
    garbled = any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell)) and not cell.startswith("#")
    return garbled or is_number(cell) or bool(_MISSING.fullmatch(cell))


def split_lines(text: str) -> list[str]:
    """The lines, with their ends."""
    check_count("the number of lines", text.count("\n"), 0, MAX_LINES)
    lines = text.splitlines(keepends=True)
    check_count("the length of a line", max(map(len, lines), default=0), 0, MAX_LINE_CHARACTERS)
    return lines


def find_delimiter(lines: Sequence[str], decimal: str | None) -> str:
    """What separates the cells of most of the last lines. " " stands for any run of spaces."""

    def delimiter(line: str) -> str | None:
        bare = re.sub(r'"[^"]*"', "x", line).strip(" \r\n")
        if marks := [mark for mark in ";\t|" if mark in bare]:
            return marks[0]
        if len(words := bare.split()) > 1 and all(map(is_number, words)) and ", " not in bare:
            return " "
        return "," if "," in bare and (decimal != "," or '"' in line) else None

    sample = (line for line in lines[-_SAMPLE_LINES:] if re.search(r"\d", line) and not line.startswith("#"))
    votes = Counter(filter(None, map(delimiter, sample)))
    return max(votes, key=votes.__getitem__, default=";" if decimal == "," else ",")


def split_rows(lines: Sequence[str], delimiter: str) -> list[Row]:
    """The rows that hold anything, without their trailing empty cells."""
    plain = (line.replace("\N{MINUS SIGN}", "-") for line in lines)
    reader = csv.reader(plain, delimiter=delimiter, skipinitialspace=True)
    rows, width = [], 0
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(f"line {reader.line_num}", cells))
                width = max(width, len(cells))
                if width * len(rows) > MAX_CELLS:
                    raise InvalidArgument(
                        f"{rows[-1].place}: {len(rows):,} rows of up to {width:,} cells pass the limit of "
                        f"{MAX_CELLS:,} cells"
                    )
    except csv.Error as error:
        raise InvalidArgument(f"line {reader.line_num}: {error}; check its quotation marks") from None
    return rows


def to_numbers(rows: Sequence[Row], decimal: str | None, delimiter: str) -> Doubles:
    """Rows of equal length as an array. Without `decimal`, the cells must fit only one decimal mark."""
    cells = list(chain.from_iterable(row.cells for row in rows))

    def refuse(index: int, problem: str) -> NoReturn:
        raise InvalidArgument(f"{rows[index // len(rows[0].cells)].place}: {quote(cells[index])} {problem}")

    # The first cell that each mark cannot read.
    misfits = {
        mark: next((index for index, cell in enumerate(cells) if not _NUMBERS[mark].fullmatch(cell)), None)
        for mark in ([decimal] if decimal else DECIMAL_MARKS)
    }
    marks = [mark for mark, misfit in misfits.items() if misfit is None]
    if not marks:
        index = max(misfit or 0 for misfit in misfits.values())
        if is_number(cells[index]):
            refuse(
                index, "has another decimal mark than expected; write all numbers alike, or check --decimal"
            )
        refuse(index, "is not a finite number; correct it, remove its row, or choose the runs with --columns")
    if len(marks) > 1:
        # Where semicolons separate cells, a point between whole numbers may well group thousands.
        doubtful = ",." if delimiter == ";" and any(map(INTEGER.fullmatch, cells)) else ","
        for index, cell in enumerate(cells):
            if any(mark in cell for mark in doubtful):
                refuse(index, "may be a fraction or thousands; give the mark as --decimal . or --decimal ,")
    plain = {ord(each): "" for each in f"{DECIMAL_MARKS[marks[0]]}'"} | {ord(marks[0]): "."}
    values = np.array([float("".join(cell.translate(plain).split())) for cell in cells])
    if np.abs(values).max() > MAX_FIGURE:
        refuse(int(np.abs(values).argmax()), f"is past the limit of {MAX_FIGURE:g}; scale the curves down")
    return values.reshape(len(rows), -1)
