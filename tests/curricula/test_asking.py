"""Asking and telling, with every teacher that can serve parameters."""

import json

import numpy as np
import pytest

import coevo
from coevo.cli.main import main
from coevo.client import Trial
from coevo.core.errors import Cancelled, Conflict, InvalidArgument, NotFound
from coevo.report import report_html
from coevo.spaces import CourseSpace
from coevo.teachers import TEACHERS

SERVING = [name for name in TEACHERS if TEACHERS[name].needs != (CourseSpace,)]


def play(curriculum, batches, passes=lambda x, y: x + y < 0.6, size=16):
    """The points that were played."""
    points = []
    for _ in range(batches):
        trials = curriculum.ask(size)
        curriculum.tell(trials, [passes(**trial.parameters) for trial in trials])
        points += [list(trial.parameters.values()) for trial in trials]
    return np.array(points)


@pytest.mark.parametrize("teacher", SERVING)
def test_a_teacher_resumes_as_if_it_had_not_stopped(space, address, client, teacher):
    def offers(name, *spans):
        for rounds in spans:
            with coevo.curriculum(space, name, teacher, server=address):
                while client.get_run(name).rounds < rounds:
                    done, trials = client.get_run(name).rounds, client.ask_trials(name, 600)
                    client.tell_trials(name, [(each.id, each.parameters["x"], 1) for each in trials])
                    with coevo.curriculum(space, name, teacher, server=address) as teaching:
                        teaching._teach()
                    assert client.get_run(name).rounds == done + 1
        return [each.parameters for each in client.ask_trials(name, 8)]

    assert offers("whole", 3) == offers("broken", 1, 3)
    assert {client.get_task(each.task_id).family for each in client.list_members("whole")} == {"parameters"}


@pytest.mark.parametrize("hint", [True, False])
def test_the_default_finds_the_edge_and_rehearses_behind_it(space, address, hint):
    if not hint:
        space["parameters"] = {name: {"low": 0, "high": 1} for name in "xy"}
    with coevo.curriculum(space, server=address) as curriculum:
        sums = play(curriculum, 40)[-320:].sum(axis=1)
    # Even draws would put 18% on the edge, and 8% behind it.
    assert np.mean(abs(sums - 0.6) < 0.15) > 0.55
    assert np.mean(sums < 0.4) > 0.005


def test_the_default_returns_to_what_was_forgotten(curriculum):
    play(curriculum, 30, lambda x, y: x < 0.8)
    assert np.mean(abs(play(curriculum, 30, lambda x, y: x < 0.2)[-160:, 0] - 0.2) < 0.15) > 0.5


def test_the_default_avoids_tasks_that_cannot_be_built(curriculum, client):
    for _ in range(500):
        [trial] = curriculum.ask()
        if trial.parameters["y"] > 0.4:
            curriculum.reject(trial, wait=False)
        else:
            curriculum.tell(trial, trial.parameters["x"] < 0.5, wait=False)
    curriculum.flush()
    rejected = [each.episode_return is None for each in client.list_trials("run")]
    assert len(rejected) == 500
    assert 0 < np.mean(rejected[-200:]) < 0.3


def test_bounds_widen_with_success_and_stop_at_the_limit(space, address):
    with coevo.curriculum(space, teacher="adr", server=address) as curriculum:
        points = play(curriculum, 30, lambda x, y: x < 0.45)[-100:]
    assert 0.35 < points[:, 0].max() < 0.65
    assert points[:, 1].max() > 0.9


def test_a_seed_fixes_one_learners_trials(space, address):
    def points(name, seed):
        with coevo.curriculum(space, name, seed=seed, server=address) as curriculum:
            return play(curriculum, 8).tolist()

    assert points("one", 1) == points("again", 1) != points("other", 2)


def test_results_may_come_late_twice_out_of_order_or_never(curriculum, client):
    first, second, _ = curriculum.ask(3)
    play(curriculum, 4)
    curriculum.tell(second, 0.25, 7)
    curriculum.tell([first, second, first], np.array([0.5, 1.0, 1.0]))
    results = list(client.list_trials("run"))
    assert len(results) == 66
    assert [(each.id, each.parameters, each.episode_return, each.steps) for each in results[-2:]] == [
        (second.id, second.parameters, 0.25, 7),
        (first.id, first.parameters, 0.5, 0),
    ]


def test_a_bad_result_is_refused_and_nothing_of_its_batch_is_stored(curriculum, client):
    trials = curriculum.ask(2)
    for returns, message in (([0, np.nan], "finite"), ([0, "1"], "finite"), ([0], "as many"), (0, "list")):
        with pytest.raises(InvalidArgument, match=message):
            curriculum.tell(trials, returns)
    with pytest.raises(NotFound, match="no trial"):
        curriculum.tell([trials[0], Trial("run", trials[0].id + 5000, 0, {})], [0, 0])
    with pytest.raises(InvalidArgument, match="from the run 'other'"):
        curriculum.tell(Trial("other", trials[0].id, 0, {}), 0)
    with pytest.raises(InvalidArgument, match="finite"):
        client.tell_trials("run", [(trials[0].id, 0, 0), (trials[1].id, np.inf, 0)])
    assert not list(client.list_trials("run"))
    assert curriculum.ask(0) == []
    curriculum.close()
    with pytest.raises(Cancelled, match="closed"):
        curriculum.ask()


def test_a_name_keeps_its_space(curriculum, space, address):
    space["parameters"]["x"]["high"] = 2
    with pytest.raises(Conflict, match=r"x\.high"):
        coevo.curriculum(space, "run", server=address)


def test_held_out_results_are_stored_and_never_taught(curriculum, client):
    tests = curriculum.held_out()
    curriculum.tell(tests, np.ones(100))
    assert [(each.parameters, each.seed) for each in curriculum.held_out()] == [
        (each.parameters, each.seed) for each in tests
    ]
    assert [each.held_out for each in client.list_trials("run")] == [True] * 100
    assert client.get_run("run").rounds == 0


def test_a_space_of_many_parameters_without_a_score_is_taught(address, client):
    space = {"parameters": {f"p{each:03}": {"low": 0, "high": 1} for each in range(256)}}
    with coevo.curriculum(space, "wide", server=address) as curriculum:
        points = play(curriculum, 12, lambda p000, **_: 700.0 * (p000 < 0.2) - 900, 64)
    assert np.mean(points[-256:, 0] < 0.4) > 0.5
    assert len(client.ask_trials("wide", 10_000)) > 100


def test_the_record_shows_trials_tasks_lineage_and_a_report(space, address, client, capsys):
    space["parameters"]["<b>$x^$"] = {"choices": ["$\\oops$", 2]}
    with coevo.curriculum(space, "run", "mutation", server=address) as curriculum:
        play(curriculum, 12, lambda x, y, **_: x + y < 0.2)
        curriculum.tell(curriculum.held_out(), np.arange(100) < 37)

    def history(*words):
        with pytest.raises(SystemExit, match="0"):
            main(["history", *words, "--run", "run", "--server", address])
        return capsys.readouterr().out

    assert [each["reported"] for each in json.loads(history("trials", "--json"))] == [True] * 292
    assert len(history("trials", "--csv").splitlines()) == len(history("trials").splitlines()) == 293
    child = next(each for each in json.loads(history("tasks", "--json")) if each["parents"])
    assert "values." in history("ancestors", child["id"])
    page = report_html(client, "run")
    assert "<strong>37%</strong> of the held-out points" in page
    assert "&lt;b&gt;$x^$" in page
    assert "<span>--space=space.toml</span>" in page
