"""The time and size of `coevo report`, from a short run to one far larger than a page can show.

The small runs are real. The large ones are recorded through the client, with made-up results.
"""

import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
from harness import command, header, row

from coevo.client import AssessmentReport, MemberReport, RoundReport, connect
from coevo.dynamics.sampling import Distribution
from coevo.loop import RunSettings
from coevo.server import serve
from coevo.studies.rewards.study import Study, StudyRun

REPEATS = 2


def record_population(client, name, rounds, size, tasks, settings):
    """Rounds of `size` genomes, each with one of the tasks and a parent in the round before."""
    random, ids = np.random.default_rng(0), client.create_tasks(tasks)
    client.open_run(name, "evolve", settings)
    for number in range(1, rounds + 1):
        first = (number - 1) * size
        members = [
            MemberReport(
                key=first + place,
                task_id=ids[(first + place) % len(ids)],
                parent_keys=[first - size + place // 2 * 2] if number > 1 else [],
                species=place % 4 + 4 * (3 * number // (rounds + 1)),
                status="kept",
                fitness=random.random(),
                difficulty=(difficulty := number / rounds * random.random()),
                score=1 - difficulty,
            )
            for place in range(size)
        ]
        client.record_round(RoundReport(run=name, number=number, steps=1000, members=members))


def record_study(client, name, tasks):
    random, run = np.random.default_rng(0), StudyRun(client, Study(tasks, ("uniform",)), name)
    client.record_assessments(
        AssessmentReport(
            task_id=task.id,
            learner="elitist",
            settings=asdict(run.study.protocol.search),
            seeds=range(10),
            steps=1000,
            curves=np.maximum.accumulate(random.random((10, 100)), axis=1),
            run=name,
        )
        for task in run.pending()
    )


def main(folder):
    runs = {"small": "evolve, 3 rounds of 4", "usual": "evolve, 24 rounds of 16"}
    command("evolve", "--run=small", "--rounds=3", "--tasks=4", "--measure=0", folder=folder)
    command("evolve", "--run=usual", folder=folder)
    with serve(folder / "coevo.db") as address, connect(address) as client:
        tasks = client.generate_tasks(Distribution(), 0, 1000)
        for rounds, size in ((1000, 16), (50, 2000)):
            runs[name := f"large-{rounds}"] = f"evolve, {rounds:,} rounds of {size:,}"
            record_population(client, name, rounds, size, tasks, RunSettings.of().to_json())
        runs["study"] = "study, 200 tasks"
        record_study(client, "study", 200)
    header("run", "seconds, whole command", "page, KB")
    for name, label in runs.items():
        seconds = min(command("report", name, folder=folder).seconds for _ in range(REPEATS))
        row(label, seconds, (folder / f"{name}.html").stat().st_size / 1000)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        main(Path(made))
