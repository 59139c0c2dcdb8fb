"""A teacher, a learner and a reward each take one file, with one line that registers it."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from coevo.cli.main import main
from coevo.core.errors import InvalidArgument, NotFound
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.equations import parse_equation
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.rewards import CUSTOM_REWARDS
from coevo.dynamics.task import Reward
from coevo.learners.elitist.catalog import SEARCHES
from coevo.learners.elitist.settings import SearchSettings
from coevo.teachers.catalog import TEACHERS

EXAMPLES = Path(__file__).parents[2] / "examples" / "extending"
CALM_PENDULUM = replace(PENDULUM, reward=Reward("custom-calm"))
SMALL = "--tasks 4 --criterion regret --generations 2 --episode-steps 60"


@pytest.fixture(autouse=True)
def _examples():
    for name in ("teacher", "learner", "reward"):
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
    yield
    del TEACHERS["halving"], SEARCHES["differential"]
    CUSTOM_REWARDS.clear()


@pytest.fixture
def coevo(db, capsys):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), "--db", str(db), "--json"])
        out, err = capsys.readouterr()
        assert stop.value.code == 0, err
        return json.loads(out)

    return run


def test_a_new_teacher_keeps_its_fitter_half_across_a_resume(coevo, client):
    for rounds in (1, 2):
        coevo(f"evolve --teacher halving --run mine --rounds {rounds} {SMALL}")
    first, second = (list(client.list_members("mine", round=number)) for number in (1, 2))
    fittest = sorted(first, key=lambda member: -(member.fitness or 0))[:2]
    assert {member.key for member in second} == {member.key for member in fittest} | {5, 6}


@pytest.mark.parametrize("task", ["pendulum", "bike"])
def test_a_new_learner_is_confirmed_and_ranked_under_its_own_name(coevo, task):
    found = coevo(
        f"search {task} --learner differential --runs 2 --generations 6 --population 40 --episodes 4"
    )
    assert (found["learner"], found["confirmed"]) == ("differential", True)
    assert any(curve[-1] > curve[0] for curve in found["curves"])
    assert [row["learner"] for row in coevo(f"history leaderboard {task}")] == ["differential"]


def test_a_learner_for_the_cpu_refuses_another_device():
    with pytest.raises(InvalidArgument, match="runs on the CPU"):
        SEARCHES["differential"]([], SearchSettings(), "cuda", advance=print)


def test_a_new_reward_is_served_as_its_function_gives_it(client):
    [simulator] = client.simulators([CALM_PENDULUM])
    assert simulator.reward.rate == parse_equation("-(8*B1)^2 - (15/8*cos(C1))^2", PENDULUM.shape)


def test_the_record_of_a_new_reward_opens_and_replays_without_its_file(coevo):
    coevo(f"evolve --treatment custom-calm --run mine --rounds 1 {SMALL}")
    CUSTOM_REWARDS.clear()
    tasks = coevo("history tasks --treatment custom-calm")
    assert len(tasks) == 4
    assert coevo(f"search {tasks[0]['id']} --runs 1 --generations 2")["confirmed"]
    assert coevo("replay --run mine")


def test_a_study_compares_a_new_reward_with_the_papers(coevo, db):
    options = "--tasks 2 --runs 2 --generations 5 --population 10 --run mine"
    study = coevo(f"study rewards --treatments custom-calm,uniform {options}")
    assert list(study["mean_tic"]) == ["uniform", "custom-calm"]
    coevo(f"report mine -o {db.parent / 'mine.html'}")
    assert "custom-calm" in (db.parent / "mine.html").read_text()


def test_a_reward_that_is_unknown_or_not_finite_is_refused_and_not_stored(client):
    CUSTOM_REWARDS.clear()
    with pytest.raises(NotFound, match="CUSTOM_REWARDS"):
        client.simulators([CALM_PENDULUM])
    CUSTOM_REWARDS["custom-calm"] = lambda task: ResolvedReward(table=np.full((2, 2), np.nan))
    with pytest.raises(InvalidArgument, match="finite"):
        client.simulators([CALM_PENDULUM])
    CUSTOM_REWARDS["custom-calm"] = lambda task: ResolvedReward(table=np.eye(2))
    assert client.simulators([CALM_PENDULUM])[0].reward.table.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("name", ["custom-", "custom-A", "custom-a\n", "custom-" + "a" * 41, "calm"])
def test_a_custom_treatments_name_is_short_and_plain(name):
    with pytest.raises(InvalidArgument, match="reward treatment"):
        Reward(name)
