"""The points on offer in a curriculum, the trials that were given out, and their results.

A trial's id says which point it had, so nothing is kept of it until it has a result. The statements are plain
SQL, because building them would take longer than running them.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from coevo.core.arrays import Floats
from coevo.core.errors import Conflict, Exhausted, NotFound, quote
from coevo.records.trials import ROUND_TRIALS, Report, Told, TrialLog
from coevo.storage.database import Database

_RUN = "(SELECT position FROM runs WHERE name = ?1)"
_LATEST = f"SELECT ifnull(max(round), 0) FROM trial_counts WHERE run_position = {_RUN}"
_TOTAL = f"SELECT ifnull(max(number), 0) FROM trials WHERE run_position = {_RUN}"
_OF_ROUND = f"WHERE run_position = {_RUN} AND round = ?2"
_ADD_RESULT = """
INSERT INTO trials (run_position, number, id, episode_return, steps)
VALUES (?1, (SELECT ifnull(max(number), 0) + 1 FROM trials WHERE run_position = ?1), ?2, ?3, ?4)
ON CONFLICT DO NOTHING
"""


class TrialStore:
    """Each method is one transaction on a run that exists. Points are float32, a row for each."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def offer(self, run: str, round: int, points: Floats, held_out: Floats) -> None:
        """Put a round's points on offer, unless it has some. The held-out points become those of round 0."""
        with self._database.write() as connection:
            if round <= (latest := _scalar(connection, _LATEST, run)):
                return
            if round != (expected := _scalar(connection, "SELECT rounds + 1 FROM runs WHERE name = ?1", run)):
                raise Conflict(f"the next round of run {quote(run)} is {expected}, not {round}")
            if latest:
                # Points that nobody was given need no room.
                used = _asked(connection, run, latest) * points[0].nbytes
                trim = f"UPDATE point_offers SET points = substr(points, 1, ?3) {_OF_ROUND}"
                connection.exec_driver_sql(trim, (run, latest, used))
            for number, own in [(round, points)] if latest else [(0, held_out), (round, points)]:
                data = own.astype("<f4").tobytes()
                connection.exec_driver_sql(
                    f"INSERT INTO point_offers VALUES ({_RUN}, ?2, ?3)", (run, number, data)
                )
                connection.exec_driver_sql(f"INSERT INTO trial_counts VALUES ({_RUN}, ?2, 0)", (run, number))

    def ask(self, run: str, count: int, held_out: bool, dimensions: int) -> tuple[int, Floats]:
        """The first id of so many new trials, and their points."""
        with self._database.write() as connection:
            if not (latest := _scalar(connection, _LATEST, run)):
                raise Conflict(f"the teacher of run {quote(run)} has not made its first offer yet")
            round = 0 if held_out else latest
            if (asked := _asked(connection, run, round)) + count > ROUND_TRIALS:
                raise Exhausted(f"a round has at most {ROUND_TRIALS:,} trials; is the run's teacher running?")
            connection.exec_driver_sql(
                f"UPDATE trial_counts SET asked = ?3 {_OF_ROUND}", (run, round, asked + count)
            )
            points = _points(connection, run, round, dimensions)
        return round * ROUND_TRIALS + asked, points[np.arange(asked, asked + count) % len(points)]

    def check_asked(self, run: str, ids: Sequence[int]) -> None:
        """Refuse a trial that nobody was given."""
        last_of_rounds = {id // ROUND_TRIALS: id for id in sorted(ids)}
        with self._database.read() as connection:
            for round, id in last_of_rounds.items():
                if id % ROUND_TRIALS >= _asked(connection, run, round):
                    raise NotFound(f"run {quote(run)} has given out no trial with the id {id}")

    def tell(self, batches: Sequence[tuple[str, Sequence[Report]]]) -> list[Told]:
        """Store the results of several calls, each for one run."""
        told = []
        with self._database.write() as connection:
            for run, reports in batches:
                position = _scalar(connection, f"SELECT {_RUN}", run)
                rows = [(position, *report) for report in reports]
                recorded = connection.exec_driver_sql(_ADD_RESULT, rows).rowcount if rows else 0
                told.append(
                    Told(recorded, _scalar(connection, _TOTAL, run), _scalar(connection, _LATEST, run))
                )
        return told

    def log(self, run: str, skip: int, count: int, dimensions: int) -> TrialLog:
        query = f"SELECT id, episode_return, steps FROM trials WHERE run_position = {_RUN} AND number > ?2"
        with self._database.read() as connection:
            rows = connection.exec_driver_sql(f"{query} ORDER BY number LIMIT ?3", (run, skip, count)).all()
            ids, returns, steps = zip(*rows, strict=True) if rows else ((), (), ())
            log = TrialLog(
                np.array(ids, np.int64),
                np.array(returns, np.float64),
                np.array(steps, np.int64),
                np.empty((len(rows), dimensions), np.float32),
                _scalar(connection, _TOTAL, run),
            )
            rounds, places = log.rounds, log.places
            for round in np.unique(rounds).tolist():
                points, own = _points(connection, run, round, dimensions), rounds == round
                log.points[own] = points[places[own] % len(points)]
        return log


def _scalar(connection: Connection, query: str, *values: object) -> int:
    return int(connection.exec_driver_sql(query, values).scalar() or 0)


def _asked(connection: Connection, run: str, round: int) -> int:
    return _scalar(connection, f"SELECT asked FROM trial_counts {_OF_ROUND}", run, round)


def _points(connection: Connection, run: str, round: int, dimensions: int) -> Floats:
    data = connection.exec_driver_sql(
        f"SELECT points FROM point_offers {_OF_ROUND}", (run, round)
    ).scalar_one()
    return np.frombuffer(data, "<f4").reshape(-1, dimensions)
