"""Each limit that the manual states refuses the first value past it, with a message that gives the limit."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from coevo.client import AssessmentReport, MemberReport, Offer, RoundReport
from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.families.catalog import BUILTIN, parse_task, read_task
from coevo.loop import RunSettings
from coevo.studies.curricula.study import CurriculumStudy
from coevo.studies.curve_files import parse_curves, read_curves
from coevo.studies.rewards.study import Study

POLICY = Population((3, 1), [[0] * 4])
WIDE = Distribution(Shape(1, 1, 64), treatment="polynomial", steps=10_000).sample(0)


def dynamics(rate="A1", top=""):
    return parse_task(f'{top}\n[dynamics]\nB1 = "{rate}"\n[reward]\nrate = "B1"')


def bike(entry, table="course"):
    return parse_task(f'family = "bike"\n[{table}]\n{entry}')


def file(characters):
    Path("file").write_bytes(b"1" * characters)
    return "file"


def assessment(runs=1, length=1, value=0, **more):
    curves = np.full((runs, length), value)
    return AssessmentReport(task_id="", learner="x", seeds=range(runs), steps=1, curves=curves, **more)


def member(**more):
    return MemberReport(key=0, task_id="", status="kept", fitness=0, **more)


# What is limited, the limit as a message writes it, and a call that passes it.
LIMITS = [
    ("variables", "64", lambda client: dynamics("A65")),
    ("terms", "1,000", lambda client: dynamics("(1 + A1)^31 * (1 + B1) * (1 + A2)^31")),
    ("degree", "32", lambda client: dynamics("B1^32 * B1")),
    ("coefficient", "1e+09", lambda client: dynamics("1000000001")),
    ("equation", "200,000", lambda client: dynamics("1" + " " * 200_000)),
    ("dt", "100", lambda client: dynamics(top="dt = 100.1")),
    ("steps", "10,000", lambda client: dynamics(top="steps = 10001")),
    ("task file", "4,194,304", lambda client: read_task(file(2**22 + 1))),
    ("cells", "5,000", lambda client: bike("cells = 5001")),
    ("noise", "10", lambda client: bike("noise = 10.1")),
    ("amplitude", "20", lambda client: bike("amplitude = 20.1")),
    ("wavelength", "1000", lambda client: bike("wavelength = 1001")),
    ("gaps", "20", lambda client: bike("gaps = 21")),
    ("stumps", "5", lambda client: bike("stumps = 6")),
    ("stairs", "5", lambda client: bike("stairs = 6")),
    ("stair steps", "9", lambda client: bike("stair_steps = 10")),
    ("structures", "5", lambda client: bike("structures = 6")),
    ("spacing", "200", lambda client: bike("spacing = 201")),
    ("variation", "0.5", lambda client: bike("mass = 0.6", "variation")),
    ("length", "2500", lambda client: bike("points = [[0, 0], [2501, 0]]")),
    ("height", "500", lambda client: bike("points = [[0, 0], [100, 501]]")),
    ("points", "20,000", lambda client: bike(f"points = {[[x / 10, 0] for x in range(20_001)]}")),
    ("curve file", "134,217,728", lambda client: read_curves(file(2**27 + 1))),
    ("curve lines", "4,194,304", lambda client: parse_curves("1\n" * (2**22 + 1))),
    ("curve line", "16,777,216", lambda client: parse_curves("1" * (2**24 + 1))),
    ("curve cells", "16,777,216", lambda client: parse_curves("a," * 4096 + "\n1,2" * 4096)),
    ("study's tasks", "1,000", lambda client: Study(tasks=1001)),
    ("study's seeds", "30", lambda client: CurriculumStudy(seeds=31)),
    ("courses", "128", lambda client: RunSettings.of("bike", tasks=129)),
    ("episodes", "4,194,304", lambda client: client.score(PENDULUM, POLICY, np.zeros((2**22 + 1, 2)))),
    ("slots", "65,536", lambda client: client.play([BUILTIN["bike"]], 65_537, "x")),
    ("stream's tasks", "1,000", lambda client: client.play([PENDULUM.id] * 1001, 1, "x")),
    ("step", "so large a task", lambda client: client.play([WIDE], 65_536, "x")),
    ("streamed actions", "16,777,216", lambda client: client.evaluate(WIDE, np.zeros_like, "x")),
    ("offer", "1,000", lambda client: Offer(run="x", round=1, task_ids=[""] * 1001, steps=1)),
    ("curves", "10,000", lambda client: assessment(runs=10_001)),
    ("values", "4,194,304", lambda client: assessment(length=2**22 + 1)),
    ("search episodes", "10,000", lambda client: assessment(episodes=10_001)),
    ("figure", "1e+30", lambda client: assessment(value=1.1e30)),
    (
        "members",
        "10,000",
        lambda client: RoundReport(run="x", number=1, steps=1, members=[member()] * 10_001),
    ),
    ("parents", "64", lambda client: member(parent_keys=range(65))),
    (
        "checkpoint",
        "67,108,864",
        lambda client: RoundReport(run="x", number=1, steps=1, checkpoint=bytes(2**26 + 1)),
    ),
    ("leaderboard", "100,000", lambda client: client.leaderboard([PENDULUM.id] * 100_001)),
    ("settings", "65,536", lambda client: client.open_run("x", "study", {"a": "x" * 2**16})),
    ("run's name", "200", lambda client: client.open_run("x" * 201, "study", {})),
    ("task's name", "200", lambda client: replace(PENDULUM, name="x" * 201)),
]


def test_each_limit_is_named_when_it_is_passed(client, tmp_path, monkeypatch, outcomes):
    monkeypatch.chdir(tmp_path)
    unnamed = {}
    for what, limit, call in LIMITS:
        with pytest.raises(InvalidArgument) as refusal:
            call(client)
        outcomes["refused"] += 1
        if limit not in str(refusal.value):
            unnamed[what] = str(refusal.value)
    os.remove("file")
    assert not unnamed
