"""Every teacher, on every family and with every learner: each pairing runs and resumes, or is refused."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import pytest

from coevo.core.breeding import random_population
from coevo.core.errors import InvalidArgument
from coevo.learners import LEARNERS
from coevo.loop import Evolution, RunSettings
from coevo.studies import summarise_run
from coevo.teachers import CRITERIA, TEACHERS

EXAMPLE = Path(__file__).parents[2] / "examples" / "extending" / "teacher.py"
NOT_ON_EQUATIONS = {
    **dict.fromkeys(["alp-gmm", "frontier", "adr", "sfl", "labelling", "gan"], "a box of numbers"),
    **dict.fromkeys(["cnn", "base", "random-tuned", "plr-paper", "accel-paper"], "courses"),
}
SMALL = {
    "elitist": {"generations": 2, "agents.population": 8, "probe_generations": 2, "probe_population": 10},
    "ppo": {"steps": 6000, "rounds": 2, "num_envs": 8, "pretraining": 1024, "suites": (), "ppo.hidden": [8]},
    "generalist": {"steps": 200_000, "rounds": 2, "sampled": 1, "states": 4, "width": 4, "blocks": 1},
    "remote": {"budget": 10, "random_policies": 4},
}


@pytest.fixture(autouse=True)
def _a_users_teacher():
    runpy.run_path(str(EXAMPLE))
    yield
    del TEACHERS["halving"]


def small(family, teacher, learner, **changes):
    return RunSettings.of(family, teacher, learner, tasks=4, episode_steps=30, **SMALL[learner] | changes)


def play(client, settings, rounds):
    def learn(assignment):
        task = client.get_task(assignment.task_id)
        return random_population((task.observations, task.actions), 1, seed=1)

    evolution = Evolution(settings, rounds).open(client, "run")
    with ThreadPoolExecutor(1) as pool:
        work = client.work("run", "ann", learn) if settings.learner.name == "remote" else ()
        evaluations = pool.submit(list, work)
        played = list(evolution)
        evaluations.result()
    return played


# The two bodies share their space, so besides PPO each gets one of the other learners.
PAIRS = [
    *product(["dynamics"], LEARNERS),
    *product(["bike"], ["ppo", "elitist", "generalist"]),
    *product(["walker"], ["ppo", "remote"]),
]


@pytest.mark.parametrize(("family", "learner"), PAIRS)
@pytest.mark.parametrize("teacher", [*TEACHERS, "halving"])
def test_a_pairing_runs_and_resumes_or_is_refused_with_the_reason(client, teacher, family, learner):
    if family == "dynamics" and teacher in NOT_ON_EQUATIONS:
        with pytest.raises(InvalidArgument, match=f"{teacher} needs {NOT_ON_EQUATIONS[teacher]}"):
            small(family, teacher, learner)
        return
    settings = small(family, teacher, learner)
    if learner == "generalist" and family != "dynamics":
        with pytest.raises(InvalidArgument, match="generalist needs generated equations"):
            Evolution(settings)
        return
    rounds = play(client, settings, 1) + play(client, settings, 2)
    assert [each.number for each in rounds] == [1, 2]
    members = list(client.list_members("run"))
    assert {client.get_task(each.task_id).family for each in members[:4]} == {family}
    assert {each.round for each in members if each.score is not None} == {1, 2}
    assert summarise_run(client, "run").steps == rounds[-1].statistics["spent"]


@pytest.mark.parametrize(
    ("criterion", "family", "learner"),
    [
        each
        for each in product(CRITERIA, ["dynamics", "bike"], LEARNERS)
        if each[1:] != ("bike", "generalist")
    ],
)
def test_a_criterion_judges_or_names_what_the_learner_lacks(client, criterion, family, learner):
    lacking = {
        "tic": (family, learner) != ("dynamics", "elitist") and "learning curves",
        "advantage": learner not in ("ppo", "generalist") and "advantages",
    }.get(criterion)
    if lacking:
        with pytest.raises(InvalidArgument, match=f"{lacking}.*the learner {learner}.*choose from .*regret"):
            small(family, "mutation", learner, criterion=criterion)
        return
    play(client, small(family, "mutation", learner, criterion=criterion), 1)
    judged = [each for each in client.list_members("run") if each.score is not None]
    assert judged
    if criterion == "regret":
        assert [each.fitness for each in judged] == [max(0, each.difficulty) for each in judged]


def test_a_criterion_of_variety_is_refused_on_fixed_ground_without_noise():
    with pytest.raises(InvalidArgument, match="episodes that differ"):
        RunSettings.of("bike", "neat", "remote", fresh=False, criterion="spread")
    assert RunSettings.of("bike", "neat", "ppo", fresh=False, criterion="spread").criterion == "spread"


def test_the_teacher_and_the_learner_check_their_settings_before_a_server_is_needed():
    for settings in (
        small("bike", "neat", "ppo", growth=-1),
        small("dynamics", "neat", "elitist", **{"probe.episodes": 3}),
    ):
        with pytest.raises(InvalidArgument):
            Evolution(settings)
