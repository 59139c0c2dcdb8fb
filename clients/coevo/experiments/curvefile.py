"""Learning curves from a text file with a column for each run, as people and their tools save them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from statistics import median

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import MAX_NAME, InvalidArgument, check_choice, quote
from coevo.core.textfiles import read_text_file
from coevo.core.tic import STREAK
from coevo.experiments.cells import (
    DECIMAL_MARKS,
    INTEGER,
    Row,
    find_delimiter,
    is_number,
    is_value,
    split_lines,
    split_rows,
    to_numbers,
)

MAX_FILE_CHARACTERS = 2**27

_INDEX_NAME = re.compile(
    r"(total|global|env|training|train|wall|num|n)?"
    r"(generation|gen|iteration|iter|epoch|episode|timestep|step|frame|update|round|assessment|evaluation"
    r"|index|idx|time|timestamp|date|row|seed)s?(number|num|no|nr|id|index|count)?|unnamed\d+"
)
_SUMMARY_NAME = re.compile(r"(^|[^a-z])(mean|average|avg|median|std|stdev|sd|sem|min|max)([^a-z]|$)")


@dataclass(frozen=True)
class Layout:
    """What the user says of a file. Whatever is None is worked out from the file, or refused if in doubt.

    `columns` lists the runs by name, number (from 1) or range, as in "2-5,best".
    """

    columns: str | None = None
    header: bool | None = None
    decimal: str | None = None
    transpose: bool = False

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, DECIMAL_MARKS)


@dataclass(frozen=True)
class CurveFile:
    """Curves as (runs, assessments), and what the reader took for granted."""

    curves: Doubles
    notes: list[str]


def read_curves(path: str | Path, layout: Layout = Layout()) -> CurveFile:
    """The curves in a file."""
    return read_text_file(path, "a file of curves", MAX_FILE_CHARACTERS, partial(parse_curves, layout=layout))


def parse_curves(text: str, layout: Layout = Layout()) -> CurveFile:
    """The curves in a file's text."""
    notes: list[str] = []
    lines = split_lines(text)
    delimiter = find_delimiter(lines, layout.decimal)
    rows = _without_margin(split_rows(lines, delimiter))
    if layout.transpose:
        rows = _transposed(rows)
    above, body = _split_header(rows, layout.header)
    names = _names(above, max(len(row.cells) for row in body))
    if delimiter == "," and not (names or layout.decimal):
        notes += _check_decimal_commas(body, above)
    if above and len(names) == 1 and re.search(r"\d", names[0]):
        notes.append(f"Took {above.place} ({quote(names[0])}) for a header, and not for a value.")
    names = names or [""] * len(body[0].cells)
    for row in body:
        if len(row.cells) > len(names):
            raise InvalidArgument(
                f"{row.place} has {len(row.cells)} values where {body[0].place} has {len(names)}; "
                f"remove the extra {quote(row.cells[-1])}, or give --decimal , if commas are decimal marks"
            )
        row.cells.extend([""] * (len(names) - len(row.cells)))
    if layout.columns is None:
        columns = _run_columns(names, body, notes)
    else:
        columns = _chosen_columns(layout.columns, names)
    _check_full(names, body, columns)
    chosen = [Row(row.place, [row.cells[column] for column in columns]) for row in body]
    curves = to_numbers(chosen, layout.decimal, delimiter).T
    if len(curves) > len(body) and not layout.transpose:
        doubt = (
            f"there are {len(curves)} columns and only {len(body)} rows; if a row is a run, give --transpose"
        )
        if len(body) < STREAK <= len(curves):
            raise InvalidArgument(f"TIC needs {STREAK} assessments, but {doubt}")
        notes.append(f"Each column was read as a run, but {doubt}.")
    return CurveFile(curves, notes)


def _without_margin(rows: list[Row]) -> list[Row]:
    """Drop the empty columns to the left of a table."""
    margin = min((next(index for index, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    return [Row(row.place, row.cells[margin:]) for row in rows] if margin else rows


def _transposed(rows: list[Row]) -> list[Row]:
    start = next((index for index, row in enumerate(rows) if is_value(row.cells[-1])), 0)
    columns = zip_longest(*(row.cells for row in rows[start:]), fillvalue="")
    return [Row(f"column {number}", list(cells)) for number, cells in enumerate(columns, 1)]


def _split_header(rows: list[Row], header: bool | None) -> tuple[Row | None, list[Row]]:
    """The row just above the values, if any, and the rows of values without comments."""
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0

    def holds_values(cells: list[str]) -> bool:
        if cells[0].startswith("#") and not is_value(cells[0]):
            return False
        return is_number(cells[0]) or (is_value(cells[-1]) and (len(cells) >= width or is_value(cells[0])))

    start = next((index for index, row in enumerate(rows) if holds_values(row.cells)), None)
    if start is None:
        seen = f"{rows[-1].place} holds {quote(rows[-1].cells[-1])}" if rows else "it is empty"
        raise InvalidArgument(f"there are no rows of numbers ({seen}); save a column of numbers for each run")
    above = rows[start - 1] if start else None
    body = [row for row in rows[start:] if not re.match(r"#(\s|$)", row.cells[0])]
    named = bool(_names(above, len(body[0].cells)))
    if header is False:
        return None, body
    if len(body) > 1 and not named and (header or _is_numeric_header(body)):
        return body[0], body[1:]
    return above, body


def _is_numeric_header(body: list[Row]) -> bool:
    """Whether the first row names runs by number, as pandas does."""
    (place, cells), rest = body[0], body[1:]
    if not is_value(cells[0]):
        return (not cells[0] or _is_index_name(cells[0])) and all(map(INTEGER.fullmatch, cells[1:]))
    if not all(map(INTEGER.fullmatch, cells)) or len(set(cells)) < len(cells):
        return False
    counting = len(cells) > 1 and _counts(cells)
    fractions = not any(INTEGER.fullmatch(cell) for row in rest for cell in row.cells)
    if counting and fractions:
        return True
    if fractions or (counting and not _counts([row.cells[0] for row in body])):
        raise InvalidArgument(
            f"{place}: {quote(' '.join(cells))} may name the runs or be their first values; "
            "give --header or --no-header"
        )
    return False


def _names(above: Row | None, width: int) -> list[str]:
    """The columns' names, or none if the row above is a title."""
    if above is None:
        return []
    # NumPy writes its header as a comment.
    names = [above.cells[0].removeprefix("#").strip(), *above.cells[1:]]
    if above.cells[0] == "#" and len(names) == width + 1:
        return names[1:]
    return names if len(names) == width else []


def _check_decimal_commas(body: list[Row], above: Row | None) -> list[str]:
    """Lines such as "1,5" are two runs, unless something points to one run with decimal commas."""
    pairs = [row for row in body if len(row.cells) > 1]
    if not pairs or not all(re.fullmatch(r"[+-]?\d{1,18}(,\d{1,18})?", ",".join(row.cells)) for row in body):
        return []
    wholes, parts = ([row.cells[side] for row in pairs] for side in (0, 1))
    if len(pairs) == len(body) and _counts(wholes):
        return []
    example = f"{pairs[0].place}: {quote(','.join(pairs[0].cells))}"
    if (
        above is not None
        or len(pairs) < len(body)
        or "-0" in wholes
        or any(re.match(r"0\d", part) for part in parts)
        or median(map(len, parts)) > 2
        or max(map(int, wholes)) < min(map(int, parts))
    ):
        raise InvalidArgument(
            f"{example} may be two values or one with a decimal comma; give --decimal . or --decimal ,"
        )
    return [f"Read {example} as two values; for one with a decimal comma, give --decimal ,"]


def _run_columns(names: list[str], body: list[Row], notes: list[str]) -> list[int]:
    """Every column of numbers that is not an index."""
    columns = []
    for column, name in enumerate(names):
        if any(is_value(row.cells[column]) for row in body):
            columns.append(column)
        elif name or any(row.cells[column] for row in body):
            notes.append(f"Left out {_label(names, column)}, which holds no numbers.")
    if not columns:
        raise InvalidArgument("there is only a header; save a column of numbers for each run")
    if len(columns) == 1:
        return columns
    first = columns[0]
    indices = [column for column in columns if _is_index_name(names[column])]
    blank_corner = any(names) and not names[first]
    if first not in indices and (blank_corner or _is_unnamed_index(names, body, columns)):
        indices.insert(0, first)
    for column in indices:
        _check_order(names, body, column)
        notes.append(f"Left out {_label(names, column)} as an index; --columns chooses otherwise.")
    runs = [column for column in columns if column not in indices]
    if not runs:
        raise InvalidArgument("every column is named like an index; choose the runs with --columns")
    summaries = [column for column in runs if _SUMMARY_NAME.search(names[column].lower())]
    if summaries and len({_stem(names[column]) for column in runs}) > 1:
        raise InvalidArgument(
            f"{_label(names, summaries[0])} may be a run or a summary of runs; choose the runs with --columns"
        )
    return runs


def _is_unnamed_index(names: list[str], body: list[Row], columns: list[int]) -> bool:
    """Whether the first column, which has no name that says so, counts the rows."""
    first, second = columns[:2]
    if names[first] and _stem(names[first]) == _stem(names[second]):
        return False
    cells = [row.cells[first] for row in body]
    if _counts(cells):
        return True
    values = _floats(cells)
    if values is None or len(values) < STREAK or (steps := np.diff(values)).min() <= 0:
        return False
    others = _floats([row.cells[second] for row in body])
    whole_beside_fractions = not (values % 1).any() and (others is None or (others % 1).any())
    if np.allclose(steps, steps[0]) or whole_beside_fractions:
        raise InvalidArgument(
            f"{body[0].place}: {_label(names, first)} ({quote(' '.join(cells[:3]))}...) may be a run or an "
            f"index; give --columns {second + 1}- to leave it out, or --columns {first + 1}- to keep it"
        )
    return False


def _check_order(names: list[str], body: list[Row], column: int) -> None:
    """An index that repeats or falls betrays stacked runs or sorted rows, and text in it a row of totals."""
    cells = [row.cells[column] for row in body]
    if (values := _floats(cells)) is None:
        faults = np.diff([is_number(cell) for cell in cells])
    else:
        faults = np.diff(values) <= 0
    if faults.any():
        at = int(faults.argmax()) + 1
        raise InvalidArgument(
            f"{body[at].place}: {_label(names, column)} goes from {quote(cells[at - 1])} to "
            f"{quote(cells[at])}; keep a column for each run and the rows in order, or give --columns"
        )


def _chosen_columns(choice: str, names: list[str]) -> list[int]:
    columns: list[int] = []
    for part in map(str.strip, choice.split(",")):
        if span := re.fullmatch(r"(\d{1,9})(-(\d{0,9}))?", part):
            low = int(span[1])
            high = int(span[3] or len(names)) if span[2] else low
            if not 1 <= low <= high <= len(names):
                raise InvalidArgument(f"--columns {part} does not lie within the columns 1 to {len(names)}")
            columns += range(low - 1, high)
        elif part and part in names:
            columns += [column for column, name in enumerate(names) if name == part]
        else:
            raise InvalidArgument(f"no column is named {quote(part)}; give names or numbers, as in 2-5,7")
    return sorted(set(columns))


def _check_full(names: list[str], body: list[Row], columns: list[int]) -> None:
    for row in body:
        for column in columns:
            if not row.cells[column]:
                raise InvalidArgument(
                    f"{row.place} ({quote(' | '.join(row.cells))}) has no value in "
                    f"{_label(names, column)}; runs must be equally long, so fill it in, remove the row, "
                    "or choose the runs with --columns"
                )


def _is_index_name(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(re.sub(r"\(.*\)|[\W_]", "", name[:MAX_NAME].lower())))


def _counts(cells: Sequence[str]) -> bool:
    """Whether the cells run 0, 1, 2... or 1, 2, 3..."""
    values = _floats(cells)
    return values is not None and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _floats(cells: Sequence[str]) -> Doubles | None:
    """Cells of a column that may be an index, which need not be numbers."""
    try:
        return to_numbers([Row("", list(cells))], None, ",").ravel()
    except InvalidArgument:
        return None


def _stem(name: str) -> str:
    return re.sub(r"\d+", "", name)


def _label(names: list[str], column: int) -> str:
    return f"column {column + 1}" + (f" ({quote(names[column])})" if names[column] else "")
