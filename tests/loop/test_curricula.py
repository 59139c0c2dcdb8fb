"""Curricula on terrain, from one run to the whole study."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from coevo.client import connect
from coevo.core.breeding import random_population
from coevo.learners import Lesson, RunContext
from coevo.loop import Evolution, RunSettings
from coevo.loop.run import Loop
from coevo.records.content import content_id
from coevo.report.figures.curricula import curriculum_figures
from coevo.report.files import render
from coevo.server import serve
from coevo.studies.curricula.study import CurriculumStudy, complete
from coevo.studies.curricula.summary import result_rows, summarise
from coevo.terrain.episodes import TerrainBatch
from coevo.terrain.suites import suite_figures, suite_tasks


def small(teacher, steps=30_000, body="bike"):
    sizes = {"tasks": 4, "episode_steps": 200, "rounds": 3, "num_envs": 16, "pretraining": 8192, "courses": 2}
    return RunSettings.of(body, teacher, seed=1, steps=steps, **sizes)


def pretrained(settings):
    loop = Loop(settings, RunContext("run"))
    assert loop.learner.agent.steps
    return loop


@pytest.mark.parametrize("teacher", ["neat", "accel", "cnn"])
def test_every_simulated_step_is_charged_and_the_budget_holds(teacher, monkeypatch):
    run, simulated, step = pretrained(small(teacher)), [], TerrainBatch.step

    def counted(batch, actions):
        idle = (batch.terminated | batch.truncated).sum() if not batch.mode else 0
        simulated.append(len(batch.rewards) - idle)
        return step(batch, actions)

    monkeypatch.setattr(TerrainBatch, "step", counted)
    reports = [run.play_round().report for _ in range(3)]
    trained = sum(each.statistics["trained"] for each in reports)
    assert sum(each.steps for each in reports) == sum(simulated) == reports[-1].statistics["spent"]
    assert (trained < sum(simulated)) == (teacher != "neat")
    # Episodes that are only played may pass the budget, but no training follows them.
    assert 30_000 <= sum(simulated) < 30_000 + (16 if teacher == "neat" else 16 * 200)


def test_a_course_that_is_only_played_teaches_nothing():
    run = pretrained(small("plr"))
    before = run.learner.agent.policy().id
    outcomes, _ = run.learner.attempt(Lesson(1, run.teacher.ask(), {}, None, 0, 30_000))
    assert (run.learner.agent.policy().id, run.learner.end_round()["trained"]) == (before, 0)
    assert all(len(each.episode_scores) == 1 and each.positive_value_loss >= 0 for each in outcomes.values())
    assert any(each.positive_value_loss for each in outcomes.values())


@pytest.mark.parametrize(("teacher", "body"), [("neat-paper", "bike"), ("accel", "walker"), ("gan", "bike")])
def test_a_resumed_and_extended_run_equals_one_that_never_left_memory(client, teacher, body):
    settings = small(teacher, body=body)
    unbroken = pretrained(settings)
    expected = [unbroken.play_round().report for _ in range(4)]
    rounds = [each for last in (2, 4) for each in Evolution(settings, last).open(client, "run")]
    assert [each.statistics for each in rounds] == [each.statistics for each in expected]
    assert client.get_checkpoint("run") == expected[-1].checkpoint
    assert [each.key for each in client.list_members("run", round=4)] == [m.key for m in expected[-1].members]
    assert next(client.list_evaluations("run", round=4)).policy_id == unbroken.learner.agent.policy().id


def test_the_suites_are_frozen_and_apart():
    ids = [
        content_id([task.id for body in ("bike", "walker") for task in suite_tasks(body, version)])
        for version in (1, 2)
    ]
    assert ids == ["ba6a5b37cccd4d5f6c3ffbfaca81afc9", "7c3023ef28e34b7e643979214e4cc5e5"]
    policy = random_population((14, 2), 1, seed=1)
    validation, test = (suite_figures("bike", suite, policy, 4) for suite in ("validation", "test"))
    assert validation["levels"] != test["levels"]
    assert np.mean([*test["kinds"].values()]) == pytest.approx(test["progress"])
    assert test["worst_tenth"] < test["progress"]


def test_a_curriculum_mends_what_the_pretrained_bike_cannot_do():
    run = pretrained(RunSettings.of("bike", seed=7, steps=1_500_000, rounds=1))
    before = suite_figures("bike", "validation", run.learner.agent.policy())
    after = run.play_round().report.statistics["validation"]
    assert min(before["base"], after["base"]) > 0.98
    assert after["progress"] > before["progress"] + 0.15


def test_a_run_has_the_same_bits_on_any_number_of_threads(threads):
    def checkpoint(count):
        threads(count)
        sizes = {"pretraining": 1, "episode_steps": 64, "suites": (), "ppo.minibatch": 5000}
        return Loop(RunSettings.of("walker", steps=30_000, num_envs=384, **sizes), RunContext()).play_round()

    assert checkpoint(1).report.checkpoint == checkpoint(3).report.checkpoint


def test_a_long_budget_gets_wider_networks_unless_they_are_given():
    assert RunSettings.of("walker").learner.ppo.hidden == (64, 64)
    assert RunSettings.of("walker", steps=10**8).learner.ppo.hidden == (128, 128)
    assert RunSettings.of("walker", steps=10**8, **{"ppo.hidden": [32]}).learner.ppo.hidden == (32,)


def test_a_study_reports_every_teacher_beside_the_pretrained_agent(client):
    study = CurriculumStudy("bike", ("random", "cnn", "gan"), 2, 70_000, 0, 4, 8192, 12)
    complete(client, "study", study)
    summary = summarise(client, "study")
    assert summary.results.keys() == {"random", "cnn", "gan", "pretrained"}
    finals = [next(client.list_rounds(run)).statistics["test"]["progress"] for run in study.runs["cnn"]]
    cnn, random = summary.results["cnn"], summary.results["random"]
    assert cnn.test.mean == pytest.approx(np.mean(finals))
    assert min(finals) <= cnn.test.interval[0] <= cnn.test.interval[1] <= max(finals)
    assert cnn.lead.mean == pytest.approx(cnn.test.mean - random.test.mean)
    assert cnn.trained_share < random.trained_share == 1
    assert summary.checks["cnn"].keys() == summary.checks["regression"].keys()
    assert summary.checks["gan"].keys() == {"in_class", "finished", "diversity"}
    assert len(result_rows(summary)) == 4
    assert all(render(figure, dpi=40).startswith(b"\x89PNG") for _, figure in curriculum_figures(summary))


def test_a_killed_study_resumes_to_the_same_result(tmp_path):
    def command(address, threads):
        options = f"--teachers accel --seeds 1 --steps 600000 --threads {threads} --server {address} --json"
        return [sys.executable, "-m", "coevo.cli", "study", "curricula", "--quick", *options.split()]

    with serve(tmp_path / "killed.db") as address, connect(address) as client:
        with subprocess.Popen(command(address, 2), stderr=subprocess.DEVNULL) as process:
            while not any(run.rounds and "accel" in run.name for run in client.list_runs()):
                assert process.poll() is None
                time.sleep(0.02)
            workers = psutil.Process(process.pid).children()
            os.kill(process.pid, signal.SIGKILL)
        _, left = psutil.wait_procs(workers, 20)
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)
        assert not next(client.list_runs(kind="study")).rounds
        resumed = json.loads(subprocess.run(command(address, 1), capture_output=True, check=True).stdout)
    with serve(tmp_path / "whole.db") as address, connect(address) as client:
        study = CurriculumStudy("bike", ("accel",), 1, 600_000, 0, 16, 2**20, 60)
        complete(client, study.name, study)
        results = summarise(client, resumed["run"]).results
    assert resumed["test_progress"] == {teacher: each.test.mean for teacher, each in results.items()}
    assert resumed["results"]["accel"]["curves"] == results["accel"].curves.tolist()


@pytest.mark.parametrize("teacher", ["neat", "accel"])
def test_remote_learners_are_taught_courses(client, teacher):
    settings = RunSettings.of("bike", teacher, "remote", budget=10, tasks=4, episode_steps=200)
    rounds = []
    thread = threading.Thread(target=rounds.extend, args=[Evolution(settings, 3).open(client, "school")])
    thread.start()
    policy = random_population((14, 2), 1, seed=1)
    evaluations = list(client.work("school", "ann", lambda assignment: policy))
    thread.join()
    scores = {(each.round, each.task_id): each.score for each in evaluations}
    members = list(client.list_members("school"))
    assert [each.statistics["learners"] for each in rounds] == [1, 1, 1]
    assert all(each.score == pytest.approx(scores[each.round, each.task_id]) for each in members)
    assert any(each.parent_keys for each in members)
