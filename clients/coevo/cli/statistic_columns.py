"""The statistics of rounds as flat columns."""

from collections.abc import Iterable, Mapping

from coevo.cli.output import Rounded, note
from coevo.records.content import flatten
from coevo.records.results import Round

MAX_COLUMNS = 200
_PREFIX = "statistics."


class StatisticColumns:
    """A column for each statistic that is a number or text in some round, by its dotted name."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._full = False

    @property
    def headings(self) -> list[str]:
        return [_PREFIX + name for name in self._names]

    def add(self, rounds: Iterable[Round]) -> None:
        for each in rounds:
            for name, value in flatten(each.statistics).items():
                if name in self._names or not isinstance(value, int | float | str):
                    continue
                if len(self._names) < MAX_COLUMNS:
                    self._names[name] = None
                elif not self._full:
                    self._full = True
                    note(f"Only the first {MAX_COLUMNS} statistics get a column. --json gives them all.")

    def of(self, record: Round) -> dict[str, object]:
        values = flatten(record.statistics) if self._names else {}
        return {name: values.get(name) for name in self._names}

    def beside(self, row: Mapping[str, object], record: Round) -> dict[str, object]:
        """A table's row and then the statistics, which have a prefix only where their name is taken."""
        joined = dict(row)
        for name, value in self.of(record).items():
            while name in joined:
                name = _PREFIX + name
            joined[name] = Rounded(value) if isinstance(value, float) else value
        return joined
