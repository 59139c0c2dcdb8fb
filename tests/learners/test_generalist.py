"""The generalist: what it sees, that it learns, and its runs."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import coevo
from coevo.core.errors import Conflict, InvalidArgument
from coevo.dynamics import Distribution, EndlessTasks
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.context import context_of
from coevo.dynamics.polynomial import Term
from coevo.dynamics.reference import observe, rates
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.starts import evaluation_starts
from coevo.envs import CoevoEnv
from coevo.learners import RunContext
from coevo.learners.generalist.agent import Generalist
from coevo.learners.generalist.network import ACTIONS, Network
from coevo.learners.generalist.tasks import sample_tasks
from coevo.loop import RunSettings
from coevo.loop.run import Loop
from coevo.report.pages.catalog import report_html
from coevo.studies import load_generalist
from coevo.studies.generalist.exams import scores
from coevo.studies.generalist.study import GeneralistStudy, complete

TASK = Distribution(treatment="polynomial", terms=9).sample(4)
STATES = np.random.default_rng(0).uniform([0, -0.99], [math.tau, 0.99], (20, 2))
SMALL = {
    "learner": "generalist",
    "tasks": 4,
    "sampled": 4,
    "states": 8,
    "width": 8,
    "blocks": 1,
    "episode_steps": 20,
}


def observations(task, states):
    context = np.tile(context_of(simulator_for(task)), (len(states), 1))
    return torch.tensor(np.concatenate([observe(task, states), context], axis=1), dtype=torch.float32)


def mirrored(task, factors, rate=None):
    """The task in variables of the other sign."""

    def flipped(polynomial, sign):
        return tuple(
            Term(sign * value * (-1) ** sum(map(own.count, factors)), own) for value, own in polynomial
        )

    changed = tuple(flipped(each, -1 if place == rate else 1) for place, each in enumerate(task.rates))
    return replace(task, rates=changed, reward=replace(task.reward, rate=flipped(task.reward.rate, 1)))


def test_it_is_shown_the_tasks_true_rates():
    _, shown, flipped = Network(8, 1).view(observations(TASK, STATES))
    shown = torch.where(flipped[:, None, None], shown.flip(2), shown).numpy()
    true = rates(TASK, STATES[:, None].repeat(9, axis=1), np.tile(ACTIONS[:, None], (20, 1, 1))).swapaxes(
        1, 2
    )
    sizes = np.abs(true).sum(axis=(0, 2)) / np.abs(shown).sum(axis=(0, 2))
    assert np.abs(shown) * sizes[:, None] == pytest.approx(np.abs(true), abs=1e-4)


def test_mirrored_tasks_and_other_units_of_reward_get_the_same_choices():
    network = Network(16, 1)

    def logits(task, states):
        return network(observations(task, states))[0].detach().numpy()

    expected = pytest.approx(logits(TASK, STATES), abs=1e-3)
    assert logits(mirrored(TASK, [0]), STATES)[:, ::-1] == expected
    assert logits(mirrored(TASK, [1], rate=0), STATES * [-1, 1]) == expected
    assert logits(mirrored(TASK, [3], rate=1), STATES * [1, -1]) == expected
    richer = (Term(5.0, ()), *(Term(7 * value, own) for value, own in TASK.reward.rate))
    assert logits(replace(TASK, reward=replace(TASK.reward, rate=richer)), STATES) == expected


def test_its_tasks_are_for_training_and_a_quarter_are_mechanical():
    tasks = sample_tasks(Distribution(), 41, seed=0, generation=1)
    assert len({each.id for each in tasks}) == 41
    assert all(each.name.startswith("train-") for each in tasks)
    assert sum([factors for _, factors in each.rates[0]] == [(3,)] for each in tasks) == 11
    assert sample_tasks(Distribution(), 0, seed=0, generation=1) == []


def test_it_learns_to_control_tasks_that_it_never_met():
    settings = RunSettings.of(
        "dynamics",
        "random",
        "generalist",
        steps=5_000_000,
        episode_steps=100,
        tasks=8,
        sampled=48,
        width=32,
        minibatch=256,
    )
    loop = Loop(settings, RunContext())
    unseen = EndlessTasks(Distribution(steps=100), "validation")
    tasks = list(map(unseen.task, unseen.names(20)))
    before = scores(loop.learner.agent, tasks, 2).mean()
    loop.play_round()
    assert before < 0.3 < 0.55 < scores(loop.learner.agent, tasks, 2).mean()


@pytest.mark.parametrize(("teacher", "criterion"), [("neat", "regret"), ("plr", "advantage")])
def test_a_run_resumes_exactly_and_gives_its_agent(teacher, criterion, address, client):
    settings = SMALL | {"teacher": teacher, "criterion": criterion, "steps": 600_000, "server": address}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coevo.loop.defaults._PLANNED_STEPS", 1)
        whole = coevo.evolve(run="whole", **settings)
        coevo.evolve(run="parts", rounds=1, **settings)
        assert coevo.evolve(run="parts", **settings).statistics == whole.statistics
    assert (whole.rounds, client.get_checkpoint("parts")) == (3, client.get_checkpoint("whole"))
    assert 0 < whole.hardest[0].fitness < 1.5
    agent, task = load_generalist(client, "whole"), replace(PENDULUM, steps=5)
    env = CoevoEnv(task=task, context=True)
    observation, earned = env.reset(options={"state": evaluation_starts(task)[0]})[0], 0
    for _ in range(5):
        observation, reward, *_ = env.step(agent(observation))
        earned += reward
    assert client.evaluate(task, agent.policy_for(task), "mine").returns[0] == pytest.approx(earned)
    assert "told their equations" in report_html(client, "whole")


def test_the_study_compares_teachers_at_equal_steps_and_is_not_done_twice(client):
    study = GeneralistStudy(("value-loss", "random"), seeds=1, steps=1, tasks=10, starts=1)
    rounds = []
    results = complete(client, study.name, study, advance=rounds.append)
    assert results["random"].steps_to_match == {"suite": 1.0, "worst_tenth": 1.0}
    assert results["value-loss"].scores.keys() >= {"sampled", "suite", "pendulum", "hills"}
    [run] = study.runs["value-loss"]
    assert client.get_run(run).settings["criterion"] == "advantage"
    assert complete(client, study.name, study, advance=rounds.append) == results
    assert rounds == [0, 1, 0, 1, 1, 1]


@pytest.mark.parametrize(
    "changes",
    [
        {"bounded": 2},
        {"degree": 4},
        {"treatment": "empirical-stable"},
        {"viability": True},
        {"family": "bike"},
    ],
)
def test_tasks_that_it_cannot_read_are_refused(changes, db):
    with pytest.raises(InvalidArgument, match="generalist needs"):
        coevo.evolve(learner="generalist", db=db, **changes)
    assert not db.exists()


def test_other_observations_and_runs_are_refused(client):
    with pytest.raises(InvalidArgument, match="context=True"):
        Generalist(8, 1)(np.zeros((2, 3)))
    with pytest.raises(InvalidArgument, match="plays tasks of"):
        Generalist(8, 1).policy_for(Distribution(degree=9).sample(0))
    client.open_run("other", "study", {})
    with pytest.raises(Conflict, match="no generalist"):
        load_generalist(client, "other")
