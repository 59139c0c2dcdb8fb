"""Learning curves from tables: a column for each run, a long table, or a file for each run."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import MAX_NAME, InvalidArgument, quote
from coevo.core.textfiles import read_text_file
from coevo.studies.table_files import NUMBERS, Column, counts, is_value, read_columns, to_numbers

MAX_CHARACTERS = 2**27

# Names of columns that hold no result, in lower case and without spaces or punctuation.
_NUMBERED = r"s?(number|num|no|nr|id|index|count)?"
_STEP = (
    r"(total|global|env|training|train|num|n)?(generation|gen|iteration|iter|epoch|episode|timestep|step"
    rf"|frame|update|round|assessment|evaluation){_NUMBERED}"
)
_RUN = rf"(random)?(seed|run|trial|rep|repeat|repetition|replicate){_NUMBERED}"
_OTHER = r"(wall|run)?time(stamp)?|date|index|idx|row|unnamed\d+"


@dataclass(frozen=True)
class Layout:
    """The options of `coevo tic`. Whatever is None must show in the file, or the file is refused."""

    columns: str | None = None
    header: bool | None = None
    decimal: str | None = None
    transpose: bool = False
    by: str | None = None
    truncate: bool = False


@dataclass(frozen=True)
class CurveFile:
    """Curves as (runs, assessments), and the names of the columns that they come from."""

    curves: Doubles
    names: list[str]


def read_curves(*paths: str | Path, layout: Layout = Layout()) -> CurveFile:
    """The runs of all these files."""
    runs, names = [], []
    for path in paths:
        file = read_text_file(path, "a file of curves", MAX_CHARACTERS, partial(parse_curves, layout=layout))
        runs += [(str(path), curve) for curve in file.curves]
        names += file.names
    _check_one_quantity(names := list(dict.fromkeys(names)), layout)
    return CurveFile(_stacked(runs, layout), names)


def parse_curves(text: str, layout: Layout = Layout()) -> CurveFile:
    """The runs in one file's text."""
    table = read_columns(text, layout.header, layout.decimal, layout.transpose)
    keys = _listed(table, layout.by) if layout.by and layout.by != "none" else []
    results = _results(_without(table, keys)) if layout.columns is None else _listed(table, layout.columns)
    others = _without(table, results)
    if not (layout.by or layout.transpose):
        keys = _named(others, _RUN)
    # Weights & Biases names a column "run - quantity", and exports a minimum and a maximum beside it.
    exported = {column.name.removesuffix("__MIN") for column in others}
    names = [each.name.rpartition(" - ")[2] if each.name in exported else each.name for each in results]
    _check_one_quantity(names, layout)
    values = to_numbers(results, layout.decimal)
    if layout.columns is None and len(results) > 1 and not names[0] and _has_counter(values):
        raise InvalidArgument("a column may hold steps or seeds; choose the runs with --columns")
    filled, groups = ~np.isnan(values), defaultdict(list)
    # A log leaves a quantity blank in rows that are about others. Elsewhere only a run's end is blank.
    if not any("/" in column.name or " - " in column.name for column in table):
        for place, row in np.argwhere(filled[:, 1:] > filled[:, :-1]):
            raise InvalidArgument(f"{table[0].places[row]} has no value in {results[place].label}")
    for row in np.flatnonzero(filled.any(axis=0)).tolist():
        groups[tuple(key.cells[row] for key in keys)].append(row)
    if layout.by != "none" and not _is_monitor(table):
        _check_rows(_without(others, keys), list(groups.values()))
    runs = [
        (" of ".join([column.label, *map(quote, labels)]), curve[rows][there[rows]])
        for labels, rows in (groups or {(): []}).items()
        for column, curve, there in zip(results, values, filled, strict=True)
    ]
    return CurveFile(_stacked(runs, layout), names)


def _is_monitor(table: list[Column]) -> bool:
    """Stable-Baselines3's monitor has each episode's return, length and time."""
    return {"r", "l", "t"} <= {column.name for column in table}


def _results(table: list[Column]) -> list[Column]:
    """The columns of numbers that neither count the rows nor tell runs apart."""
    if _is_monitor(table):
        return _listed(table, "r")
    columns = [column for column in table if any(map(is_value, column.cells))]
    if logged := [each for each in columns if each.name in ("rollout/ep_rew_mean", "eval/mean_reward")]:
        return logged
    if len(columns) == 1:
        return columns
    columns = _without(columns, _named(table, f"{_STEP}|{_RUN}|{_OTHER}"))
    columns = [column for column in columns if not column.name.endswith(("__MIN", "__MAX"))]
    if not columns:
        raise InvalidArgument("no column is named like a result; choose the runs with --columns")
    if len(columns) > 1 and columns[0] is table[0]:
        first, second = (_quantity(column.name) for column in columns[:2])
        if (second and not first) or (not (first and first == second) and counts(columns[0].cells)):
            del columns[0]
    return columns


def _has_counter(columns: Doubles) -> bool:
    """Whether a column's values come equally often, and are evenly spaced or whole beside fractions."""
    fractions = (columns % 1).any()
    for column in columns:
        values, times = np.unique(column, return_counts=True)
        if len(values) > 2 and not np.ptp(times):
            steps = np.diff(values)
            if np.allclose(steps, steps[0], atol=0) or (fractions and not (values % 1).any()):
                return True
    return False


def _check_one_quantity(names: list[str], layout: Layout) -> None:
    if layout.columns is None and not layout.transpose and len(set(map(_quantity, names))) > 1:
        listed = ", ".join(map(quote, names[:12]))
        raise InvalidArgument(
            f"the columns {listed} may hold different quantities; choose the runs with --columns"
        )


def _quantity(name: str) -> str:
    """A column's name without what tells runs apart: a number, or a last letter from a on."""
    name = name[:MAX_NAME].lower()
    if re.fullmatch(r"(p|q|top|percentile|quantile)[\W_]?[\d.]+|[\d.]+ ?%", name):
        return name
    return re.sub(r"\d+|(?<![^ _-])[a-j]$", "#", name).replace(" ", "")


def _check_rows(others: list[Column], groups: list[list[int]]) -> None:
    """Refuse rows that are out of order, or that belong to more runs than the groups tell apart."""
    advice = "name the columns that tell runs apart with --by, or give --by none to take the rows as they are"
    steps = _named(others, _STEP)
    sizes = np.array([_sizes(column) for column in steps]) if steps else np.zeros((0, 0))
    for column in others[:1]:
        if is_value(column.cells[0]) and not is_value(column.cells[-1] or "0"):
            raise InvalidArgument(
                f"{column.places[-1]}: {quote(column.cells[-1])} is no assessment; remove it"
            )
    for rows in groups:
        rises = np.diff(sizes[:, rows]) if steps else sizes
        for place, at in np.argwhere((rises < 0) | ~(rises > 0).any(axis=0)):
            column, row = steps[place], rows[at + 1]
            raise InvalidArgument(
                f"{column.places[row]}: {column.label} does not rise at {quote(column.cells[row])}; "
                f"keep each run's rows in order and {advice}"
            )
        for column in () if steps else others:
            times = Counter(column.cells[row] for row in rows)
            restarts = not column.name and counts(list(times)) and len(times) < len(rows)
            if len(times) > 1 and "" not in times and (restarts or min(times.values()) > 1):
                raise InvalidArgument(f"the values in {column.label} repeat, as in stacked runs; {advice}")


def _sizes(column: Column) -> Doubles:
    """Numbers that are only compared, so that a doubt about their decimal mark need not stop anything."""
    marks = ".," if column.delimiter == "," else ",."
    fitting = (mark for mark in marks if all(map(NUMBERS[mark].fullmatch, column.cells)))
    return to_numbers([column], next(fitting, ".")).ravel()


def _stacked(runs: Sequence[tuple[str, Doubles]], layout: Layout) -> Doubles:
    (short, shortest), (long, longest) = (pick(runs, key=lambda run: len(run[1])) for pick in (min, max))
    if not len(shortest):
        raise InvalidArgument(f"{short} has no values; choose the runs with --columns")
    if len(shortest) < len(longest) and not layout.truncate:
        raise InvalidArgument(
            f"runs must be equally long, but {short} ends at assessment {len(shortest):,} and {long} at "
            f"{len(longest):,}; give --truncate to cut them all to the shortest"
        )
    return np.array([curve[: len(shortest)] for _, curve in runs])


def _listed(table: list[Column], choice: str) -> list[Column]:
    """Columns by name, number (from 1) or range, as in "2-5,best"."""
    chosen: list[Column] = []
    for part in map(str.strip, choice.split(",")):
        found = [column for column in table if part and column.name == part]
        if span := re.fullmatch(r"([1-9]\d{0,8})(-(\d{0,9}))?", part):
            last = int(span[3] or len(table)) if span[2] else int(span[1])
            found = table[int(span[1]) - 1 : last] if last <= len(table) else []
        if not found:
            raise InvalidArgument(
                f"there is no column {quote(part)}; give names, or numbers up to {len(table)}"
            )
        chosen += found
    return list(dict.fromkeys(chosen))


def _named(table: list[Column], pattern: str) -> list[Column]:
    """Those whose name fits, without a prefix such as "time/" and without a unit."""
    extras = r".*( - |/)|\(.*\)|[\W_]"
    return [each for each in table if re.fullmatch(pattern, re.sub(extras, "", each.name[:MAX_NAME].lower()))]


def _without(columns: list[Column], unwanted: list[Column]) -> list[Column]:
    left_out = set(unwanted)
    return [column for column in columns if column not in left_out]
