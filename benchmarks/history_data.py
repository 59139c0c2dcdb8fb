"""A made-up record of any size, written straight into the tables, and the queries to put to it.

The tests use this too. Everything grows with the number of tasks: runs, learners' work and lineages.
"""

import hashlib
import json
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from coevo.core.scale import SCALE_VERSION
from coevo.dynamics.sampling import Distribution
from coevo.storage import schema
from coevo.storage.columns import Array
from coevo.storage.database import Database
from coevo.terrain.sampling import TerrainDistribution

SCORES_PER_TASK = 10
ROUND_TASKS = 10
LEARNERS = [f"learner{number}" for number in range(8)]
# One run after another, as in real use: so a family or a run is not spread evenly through a table.
RUNS = {
    "first": Distribution(treatment="uniform"),
    "second": Distribution(treatment="analytic-stable"),
    "bikes": TerrainDistribution("bike"),
    "fourth": Distribution(treatment="analytic-saddle"),
    "walkers": TerrainDistribution("walker"),
}
# It audits the run "first". Its controls are the tasks of "second".
AUDIT = "audit"
START = datetime(2030, 1, 1, tzinfo=UTC)
SPAN = timedelta(days=100)


class Landmarks(NamedTuple):
    """A founder of the run `bikes`, one of its last tasks, and fifty tasks from all runs."""

    founder: str
    heir: str
    suite: list[str]


def landmarks(db):
    with closing(Database(db)) as database, database.read() as connection:
        ids = connection.exec_driver_sql("SELECT id FROM tasks ORDER BY position").scalars().all()
    share = len(ids) // len(RUNS)
    return Landmarks(ids[2 * share], ids[3 * share - 1], ids[:: len(ids) // 50])


def queries(marks):
    """Each query as the command line has it, with its call and that call's fields."""
    middle, late = START + SPAN / 2, START + SPAN * 0.7
    tasks = {
        "": {},
        "--run R": {"run": "fourth"},
        "--family F": {"family": "walker"},
        "--treatment T": {"treatment": "analytic-saddle"},
        "--learner L": {"learner": "learner3"},
        "--learner RARE": {"learner": "rare"},
        "--since T": {"since": late},
        "--until T --sort -time": {"until": middle, "sort": "-time"},
        "--sort -difficulty": {"sort": "-difficulty"},
        "--run R --sort -difficulty": {"run": "walkers", "sort": "-difficulty"},
        "--family F --min-difficulty X": {"family": "bike", "min_difficulty": 0.5},
        "--run R --sort estimated_tic": {"run": "second", "sort": "estimated_tic"},
        "--sort -difficulty --max-estimated-tic X": {"sort": "-difficulty", "max_estimated_tic": 0.7},
        "--run AUDITED --sort tic": {"run": "first", "sort": "tic"},
        "--sort tic --min-gain 0.4 --limit 10": {"sort": "tic", "min_gain": 0.4, "page_size": 10},
        "--run R --sort -gain": {"run": "second", "sort": "-gain"},
        "--learner L --sort tic": {"learner": "learner1", "sort": "tic"},
        "--family UNASSESSED --sort tic": {"family": "walker", "sort": "tic"},
        "--max-tic X": {"max_tic": 0.3},
        "--min-gain NONE": {"min_gain": 5},
    }
    scores = {
        "": {},
        "--sort -time": {"sort": "-time"},
        "--run R": {"run": "walkers"},
        "--run R --round N": {"run": "fourth", "round": 2},
        "--task T --sort -score": {"task_id": marks.heir, "sort": "-score"},
        "--learner L --sort -score": {"learner": "learner2", "sort": "-score"},
        "--learner RARE --sort score": {"learner": "rare", "sort": "score"},
        "--learner L --family F": {"learner": "learner2", "family": "walker"},
        "--run R --sort -score": {"run": "bikes", "sort": "-score"},
        "--family F --sort score": {"family": "bike", "sort": "score"},
        "--min-score X": {"min_score": 0.9},
        "--since T": {"since": late},
        "--run R --since T": {"run": "bikes", "since": middle},
    }
    tic = {
        "--task T": {"task_id": marks.suite[1]},
        "--sort tic --min-gain 0.4 --confirmed": {"sort": "tic", "min_gain": 0.4, "confirmed": True},
        "--run R --sort -final_score": {"run": "fourth", "sort": "-final_score"},
        "--run AUDITED": {"run": "first"},
        "--run AUDIT --sort tic": {"run": AUDIT, "sort": "tic"},
        "--group G --curves": {"group": "evolved", "curves": True},
    }
    lineage = {
        "--run R --round N": {"run": "walkers", "round": 3},
        "--run R --sort -fitness": {"run": "bikes", "sort": "-fitness"},
        "--sort estimated_tic": {"sort": "estimated_tic"},
    }
    lists = {
        "runs": ("list_runs", {"": {}}),
        "rounds": ("list_rounds", {"--sort -time": {"sort": "-time"}}),
        "tasks": ("list_tasks", tasks),
        "scores": ("list_evaluations", scores),
        "episodes": ("list_episode_logs", {"--learner L": {"learner": "learner1"}}),
        "tic": ("list_assessments", tic),
        "lineage": ("list_members", lineage),
        "ancestors": ("list_ancestors", {"T": {"task_id": marks.heir}}),
        "descendants": ("list_descendants", {"T": {"task_id": marks.founder}}),
        "leaderboard": ("rank_learners", {"(50 tasks)": {"task_ids": marks.suite}}),
    }
    return {
        f"{command} {options}".strip(): (method, fields)
        for command, (method, cases) in lists.items()
        for options, fields in cases.items()
    }


def fill(db, tasks):
    """A new database with so many tasks, a multiple of 50, and ten times as many scores."""
    with closing(Database(db)) as database, database.write() as connection:
        connection.exec_driver_sql("PRAGMA cache_size=-2000000")
        writer = _Writer(connection, tasks)
        for run, distribution in RUNS.items():
            writer.add_run(run, distribution, tasks // len(RUNS) // ROUND_TASKS)


class _Writer:
    def __init__(self, connection, tasks):
        self.connection, self.total, self.count, self.random = connection, tasks, 0, random.Random(0)
        self.returns = Array().process_bind_param(np.linspace(0, 1, 100), None)
        self.curves = Array().process_bind_param(np.linspace(0, 1, 100).reshape(2, 50), None)
        self.lengths = Array().process_bind_param(np.arange(100, dtype=np.int32), None)

    def add(self, table, **row):
        if "create_time" in schema.metadata.tables[table].c:
            row["create_time"] = (START + SPAN * (self.count / self.total)).isoformat(timespec="microseconds")
        names, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
        self.connection.connection.execute(f"INSERT INTO {table} ({names}) VALUES ({marks})", [*row.values()])

    def new_id(self):
        return f"{self.random.getrandbits(128):032x}"

    def add_run(self, run, distribution, rounds):
        self.add("runs", name=run, key=run, kind="evolve", settings="{}", rounds=rounds)
        if run == "first":
            self.add(
                "runs", name=AUDIT, key=AUDIT, kind="audit", settings=json.dumps({"audited": run}), rounds=0
            )
        models = [json.loads(distribution.sample(0, index).definition) for index in range(20)]
        earlier = []
        for number in range(1, rounds + 1):
            self.add("rounds", run=run, number=number, digest="", steps=1, statistics="{}")
            born = []
            for place in range(ROUND_TASKS):
                # The first genome of each round goes on the founder's line.
                parents = (
                    [earlier[place], self.random.choice(earlier[:place] or earlier[1:])] if earlier else []
                )
                born.append(self.add_genome(run, number, self.random.choice(models), dict(parents)))
            earlier = born

    def add_genome(self, run, number, model, parents):
        self.count += 1
        draw, dynamics = self.random.random, model["family"] == "dynamics"
        own = (
            {"dt": 0.05 + self.count / 2**30}
            if dynamics
            else {"course": model["course"] | {"seed": self.count}}
        )
        definition = json.dumps(model | own, sort_keys=True, separators=(",", ":"))
        id = hashlib.sha256(definition.encode()).hexdigest()[:32]
        kind = {"family": model["family"], "treatment": model["reward"].get("treatment")}
        self.add("tasks", id=id, name="", definition=definition, **kind)
        place = {"run": run, "task_id": id}
        parent_ids = json.dumps([*parents.values()])
        self.add("run_tasks", parents=parent_ids, **place)
        genome = {"key": self.count, "parent_keys": json.dumps([*parents]), "parent_ids": parent_ids}
        version = SCALE_VERSION if dynamics else None
        figures = {"species": 0, "status": "kept", "fitness": draw(), "difficulty": draw()}
        figures["estimated_tic"] = draw() if dynamics and draw() < 0.8 else None
        self.add("members", round=number, scale_version=version, **genome, **figures, **place)
        learners = self.random.choices(LEARNERS, k=SCORES_PER_TASK)
        if self.count > self.total - 20:
            learners[-1] = "rare"
        results = {"mean_return": 0.5, "returns": self.returns, **place}
        for learner in learners:
            own = {"id": self.new_id(), "learner": learner, "round": number, "score": draw()}
            self.add("evaluations", device="cpu", scale_version=version, **own, **results, **kind)
            self.add_entry(id, learner, version, run, own["score"])
        self.add(
            "episode_logs",
            stream="s",
            learner=learners[0],
            seeds=self.lengths,
            lengths=self.lengths,
            **results,
        )
        for group in ("probe", "evolved") if dynamics else ():
            learner = self.random.choice(LEARNERS[:2])
            self.add_assessment(learner=learner, group=group, main_run=run, **place, **kind)
        if run in ("first", "second") and self.count % 2:
            audited = {"run": AUDIT, "task_id": id}
            group = "evolved" if run == "first" else "sampled"
            self.add("run_tasks", **audited)
            self.add_assessment(learner=LEARNERS[0], group=group, main_run="first", **audited, **kind)
        return self.count, id

    def add_entry(self, task_id, learner, version, run, score):
        self.connection.connection.execute(
            "INSERT INTO entries VALUES (?1, ?2, ?3, ?4, '', 1, ?5, ?6, ?5, ?6, ?5, 0.01, 0.01, 0.01, 0) "
            "ON CONFLICT DO UPDATE "
            "SET attempts = attempts + 1, score_sum = score_sum + ?5, last_score = ?5",
            (task_id, learner, version or 0, run, score, START.isoformat()),
        )

    def add_assessment(self, **own):
        id, draw = self.new_id(), self.random.random
        fixed = {"settings": "{}", "metrics": "{}", "seeds": "[0,1]", "evaluation_ids": "[]", "steps": 1}
        figures = {"tic": draw(), "gain": draw(), "final_score": draw(), "confirmed": draw() < 0.9}
        self.add(
            "assessments",
            id=id,
            device="cpu",
            trivial=False,
            scale_version=SCALE_VERSION,
            **fixed,
            **figures,
            **own,
        )
        self.add("curves", assessment_id=id, curves=self.curves)
