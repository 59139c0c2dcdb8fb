"""Delimited text as columns of cells, and cells as numbers, in the spellings that spreadsheets use."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import mode

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument, check_choice, check_count, quote
from coevo.records.reports import MAX_FIGURE

MAX_LINES = 2**22
MAX_LINE_CHARACTERS = 2**24
MAX_CELLS = 2**24

# Numbers by their decimal mark. The other mark may group thousands.
NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}'\s]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?|"
    )
    for mark, group in (".,", ",.")
}
# What is meant as a number: digits without letters, or NaN and its kin.
is_value = re.compile(
    r"(?i)(?=[^#\w]*\d)[\W\d]+(e[+-]?\d+)?|[+-]?(nan|inf)|n/?a|null|none|-|#[A-Z/0]+[!?]?"
).fullmatch
is_whole = re.compile(r"[+-]?\d+").fullmatch
Rows = dict[str, list[str]]


@dataclass(frozen=True, eq=False)
class Column:
    """`label` and `places` name the column and its cells in messages. Without a header, `name` is blank."""

    name: str
    label: str
    cells: Sequence[str]
    places: Sequence[str]
    delimiter: str


def read_columns(text: str, header: bool | None, decimal: str | None, transpose: bool) -> list[Column]:
    """The table in a text, without its titles, comments, empty rows and margin."""
    check_choice("decimal mark", "." if decimal is None else decimal, NUMBERS)
    rows, delimiter = _read_rows(text, decimal)
    if transpose:
        turned = zip_longest(*(cells for cells in rows.values() if is_value(cells[-1])), fillvalue="")
        rows = {f"column {number}": list(cells) for number, cells in enumerate(turned, 1)}
    names, body = _split_header(rows)
    if header is False:
        names = []
    elif not names and len(body) > 1 and (header or _starts_with_run_numbers(body)):
        names = body.pop(next(iter(body)))
    places, pairs = list(body), [place for place, cells in body.items() if len(cells) > 1]
    halves = all(len(cells) <= 2 and all(map(is_whole, cells)) for cells in body.values())
    counted = pairs == places and counts([cells[0] for cells in body.values()])
    if pairs and halves and delimiter == "," and not (decimal or len(names) > 1 or counted):
        pair = quote(",".join(body[pairs[0]]))
        raise InvalidArgument(f"{pairs[0]}: {pair} may be one value or two; give --decimal , or --decimal .")
    names = names or [""] * len(body[places[0]])
    for place, cells in body.items():
        if len(cells) > len(names):
            raise InvalidArgument(
                f"{place} has {len(cells)} values, not {len(names)}; check --no-header and --decimal"
            )
    return [
        Column(name, f"column {number}" + (f" ({quote(name)})" if name else ""), cells, places, delimiter)
        for number, (name, *cells) in enumerate(zip_longest(names, *body.values(), fillvalue=""), 1)
    ]


def to_numbers(columns: Sequence[Column], decimal: str | None) -> Doubles:
    """A row for each column, with NaN for a blank cell. The cells must fit only one decimal mark."""
    cells, places = [cell for column in columns for cell in column.cells], columns[0].places

    def refusal(index: int, problem: str) -> InvalidArgument:
        return InvalidArgument(f"{places[index % len(places)]}: {quote(cells[index])} {problem}")

    misfits = {
        mark: next((index for index, cell in enumerate(cells) if not NUMBERS[mark].fullmatch(cell)), -1)
        for mark in decimal or NUMBERS
    }
    marks = [mark for mark, misfit in misfits.items() if misfit < 0]
    if not marks:
        raise refusal(max(misfits.values()), "is not a finite number with the file's decimal mark")
    # Between semicolons, a point among whole numbers may well group thousands.
    doubtful = re.compile("[,.]" if columns[0].delimiter == ";" and any(map(is_whole, cells)) else ",")
    if len(marks) > 1 and (cell := next(filter(doubtful.search, cells), None)):
        raise refusal(cells.index(cell), "may be a fraction or thousands; give --decimal . or --decimal ,")
    plain = {ord(each): "" for each in ".,'"} | {ord(marks[0]): "."}
    values = np.array([float("".join(cell.translate(plain).split()) or "nan") for cell in cells])
    if (huge := np.abs(values) > MAX_FIGURE).any():
        raise refusal(int(huge.argmax()), f"is past the limit of {MAX_FIGURE:g}; scale the curves down")
    return values.reshape(len(columns), -1)


def _read_rows(text: str, decimal: str | None) -> tuple[Rows, str]:
    """By place, the rows that hold anything, without the empty cells around the table; and the delimiter."""
    check_count("the number of lines", text.count("\n"), 0, MAX_LINES)
    lines = text.replace("\N{MINUS SIGN}", "-").splitlines(keepends=True)
    check_count("the length of a line", max(map(len, lines), default=0), 0, MAX_LINE_CHARACTERS)
    # csv.Sniffer would take decimal commas for delimiters, so the last lines of numbers vote.
    sample = (line for line in lines[-200:] if re.search(r"\d", line) and not line.startswith("#"))
    votes = [vote for line in sample if (vote := _delimiter(line, decimal))]
    delimiter, rows, width = mode(votes or (";" if decimal == "," else ",")), Rows(), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows[f"line {reader.line_num}"], width = cells, max(width, len(cells))
            if width * len(rows) > MAX_CELLS:
                raise InvalidArgument(f"line {reader.line_num}: the table passes {MAX_CELLS:,} cells")
    except csv.Error as error:
        raise InvalidArgument(f"line {reader.line_num}: {error}; check its quotation marks") from None
    margin = min((cells.index(next(filter(None, cells))) for cells in rows.values()), default=0)
    return {place: cells[margin:] for place, cells in rows.items()}, delimiter


def _delimiter(line: str, decimal: str | None) -> str | None:
    bare = re.sub(r'"[^"]*"', "0", line).strip(" \r\n")
    spaced = ", " not in bare and all(map(is_value, bare.split()))
    possible = ";\t|" + (" " if spaced else "") + ("," if decimal != "," or '"' in line else "")
    return next((mark for mark in possible if mark in bare), None)


def _split_header(rows: Rows) -> tuple[list[str], Rows]:
    """The names above the first row of values, if any, and the rows from it on that are no comments."""
    usual, above, body = mode(map(len, rows.values())) if rows else 0, [], Rows()
    for place, cells in rows.items():
        if cells[0].startswith("#") and not is_value(cells[0]):
            # NumPy writes its header as a comment, which may be spaced whatever the delimiter.
            names = [name for name in (cells[0][1:].strip(), *cells[1:]) if name]
            names = names[0].split() if len(names) == 1 else names
            above += [names] if len(names) == usual and not (body or any(map(is_value, names))) else []
        elif body or any(map(is_value, cells if len(cells) >= usual or not cells[0] else cells[:1])):
            body[place] = cells
        elif len(cells) > 1 or usual == 1:
            above.append(cells)
    if not body:
        raise InvalidArgument("there are no rows of numbers; save a column of numbers for each run")
    return above[-1] if above else [], body


def _starts_with_run_numbers(body: Rows) -> bool:
    """Whether the first row names the runs by number, as pandas does."""
    (place, first), *rest = body.items()
    if not is_value(first[0]):
        return all(map(is_whole, first[1:])) and bool(is_value(rest[0][1][0]))
    if not all(map(is_whole, first)) or any(is_whole(cell) for _, cells in rest for cell in cells):
        return False
    if len(set(first)) == len(first) and not counts(first):
        raise InvalidArgument(
            f"{place}: {quote(' '.join(first))} may name the runs; give --header or --no-header"
        )
    return counts(first)


def counts(cells: Sequence[str]) -> bool:
    """Whether the cells run 0, 1, 2... or 1, 2, 3..."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    return len(numbers) > 1 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
