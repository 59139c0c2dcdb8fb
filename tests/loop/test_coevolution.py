import json
import random
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from coevo.client import connect
from coevo.core.checkpoint import read_checkpoint
from coevo.core.errors import Conflict, InvalidArgument, NotFound
from coevo.core.policy import Population
from coevo.dynamics.distance import DISTINCT, diversity
from coevo.dynamics.polynomial import Shape, Term
from coevo.dynamics.sampling import Distribution
from coevo.learners.elitist.settings import SearchSettings
from coevo.loop import Evolution, RunSettings
from coevo.loop.archive import Archive
from coevo.loop.selection import best_tasks
from coevo.records.candidates import Candidate, Outcome
from coevo.server import serve
from coevo.studies.assessing import Protocol
from coevo.studies.audit import AuditSettings, audit
from coevo.studies.suites.scoring import freeze_suite, load_suite, score_learner
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.neat.archive import ArchiveNeatTeacher

SMALL = {"episode_steps": 60, "tasks": 8, "probe": SearchSettings(20, 2, 3)}
COMMAND = [sys.executable, "-m", "coevo.cli", "evolve", "--run", "r", "--tasks", "6", "--episode-steps", "60"]
COMMAND += ["--probe-generations", "4", "--measure", "0"]


def evolve(client, name, settings, rounds):
    return Evolution(RunSettings.of(**settings), rounds).open(client, name)


def history(client, run="r"):
    lists = (client.list_rounds, client.list_members, client.list_tasks, client.list_evaluations)
    return [*(list(each(run)) for each in lists), list(client.list_tasks()), client.get_checkpoint(run)]


def stored_history(db):
    with serve(db) as address, connect(address) as client:
        return history(client)


def test_threads_stops_and_the_order_of_candidates_do_not_change_the_history(
    client, tmp_path, threads, monkeypatch
):
    class Shuffling(ArchiveNeatTeacher):
        def ask(self):
            return random.Random(0).sample(super().ask(), SMALL["tasks"])

    threads(1)
    list(evolve(client, "r", SMALL, 4))
    threads(3)
    monkeypatch.setitem(TEACHERS, "neat", replace(TEACHERS["neat"], make=Shuffling))
    with serve(tmp_path / "other.db") as address, connect(address) as other:
        for rounds in (1, 3, 4, 2):
            list(evolve(other, "r", SMALL, rounds))
        assert history(other) == history(client)
    assert any(member.parent_ids for member in client.list_members("r"))


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_remote_one(client, address, tmp_path):
    rounds = ["--rounds", "12"]
    subprocess.run([*COMMAND, *rounds, "--server", address], check=True, capture_output=True)
    line, delays = [*COMMAND, *rounds, "--db", tmp_path / "killed.db"], random.Random(0)
    for _ in range(4):
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            process.stderr.readline()
            time.sleep(delays.uniform(0.2, 0.9))
            process.send_signal(signal.SIGKILL)
    summary = subprocess.run([*line, "--json"], check=True, capture_output=True)
    assert stored_history(tmp_path / "killed.db") == history(client)
    assert json.loads(summary.stdout)["rounds"] == 12


def test_the_summary_lists_equations_and_other_settings_are_refused_by_name(tmp_path):
    first = subprocess.run(
        [*COMMAND, "--rounds", "1"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "dC1/dt = " in first.stdout
    assert "Run r: 1 round, " in first.stdout
    second = subprocess.run([*COMMAND, "--seed", "4"], cwd=tmp_path, capture_output=True, text=True)
    assert second.returncode == 1
    assert "seed" in second.stderr
    assert len(stored_history(tmp_path / "coevo.db")[0]) == 1


def test_a_run_survives_rounds_in_which_every_task_is_trivial(client):
    settings = SMALL | {"episode_steps": 1}
    assert [each.statistics["kept"] for each in evolve(client, "r", settings, 2)] == [0, 0]
    assert {member.status for member in client.list_members("r")} == {"trivial"}
    with pytest.raises(Conflict, match="kept no task"):
        audit(client, "r", AuditSettings())


@pytest.mark.parametrize(
    "change",
    [
        {"teacher": "mutation", "criterion": "regret"},
        {"teacher": "random", "criterion": "difficulty"},
        {"distribution": Distribution(Shape(1, 2, 2), viability=True, treatment="polynomial", steps=30)},
        {"distribution": Distribution(treatment="analytic-stable", steps=100)},
    ],
)
def test_other_teachers_criteria_shapes_and_rewards_evolve(client, change):
    rounds = list(evolve(client, "r", SMALL | change, 2))
    assert rounds[-1].statistics["kept"] > 0
    assert all(member.evaluation_id for member in client.list_members("r") if member.status == "kept")


def test_a_surviving_tasks_agents_never_get_worse_and_the_floor_prunes(client):
    list(evolve(client, "r", SMALL | {"criterion": "difficulty"}, 5))
    scores, survivals = {}, 0
    for member in client.list_members("r"):
        if member.status != "trivial":
            assert (member.status == "kept") == (member.score >= 0.2)
            assert member.score >= scores.get((member.key, member.round - 1), -np.inf) - 1e-9
            survivals += (member.key, member.round - 1) in scores
            scores[member.key, member.round] = member.score
    assert survivals > 2


def test_a_foreign_checkpoint_is_refused():
    with pytest.raises(InvalidArgument, match="damaged"):
        read_checkpoint(b"\x80\x04K\x01.")


def test_the_archive_admits_distinct_kept_tasks_and_marks_the_nearest_as_solved():
    first, second, pruned = (Distribution().sample(0, index) for index in range(3))
    near = replace(
        first, rates=tuple(tuple(Term(1.1 * size, own) for size, own in rate) for rate in first.rates)
    )
    archive, candidates = (
        Archive(weight=0.5),
        [Candidate(*each) for each in enumerate([first, second, pruned, near])],
    )
    outcomes = {key: Outcome(score, solved_score=0.8) for key, score in enumerate([0.3, 0.3, 0.1, 0.9])}
    raised = archive.observe(candidates, outcomes, {0: 1, 1: 1, 3: 1})
    assert archive.save() == {first.id: True, second.id: False}
    assert raised[0] == 1.5 >= raised[1] > 1.25 > 1.05 > raised[3] > 1


def test_an_audit_stores_both_groups_and_a_second_one_adds_nothing(client):
    list(evolve(client, "r", SMALL, 3))
    settings = AuditSettings(3, Protocol(SearchSettings(30, 3, 8), runs=3))
    summary = audit(client, "r", settings)
    stored = list(client.list_assessments(summary["audit"]))
    assert [each.group for each in stored] == ["evolved"] * 3 + ["sampled"] * 3
    assert all(each.confirmed and not each.trivial for each in stored)
    assert summary["sampled"]["mean_tic"] == pytest.approx(np.mean([each.tic for each in stored[3:]]))
    assert summary["evolved"]["median_gain"] == np.median([each.gain for each in stored[:3]])
    assert summary["evolved"]["diversity"] >= DISTINCT
    assert audit(client, "r", settings) == summary
    assert len(list(client.list_assessments())) == 6
    with pytest.raises(NotFound):
        audit(client, "absent", settings)


def test_a_frozen_suite_scores_weights_and_functions_alike(client, tmp_path):
    list(evolve(client, "r", SMALL, 2))
    path = tmp_path / "suite.json"
    path.write_text(freeze_suite(client, ["r"], 2))
    suite, best = load_suite(path), best_tasks(client, "r", 2)
    assert [each.task for each in suite] == [each.task for each in best]
    evaluations = {each.task_id: each for each in client.list_evaluations("r")}

    def champion(task):
        return client.get_policy(evaluations[task.id].policy_id)

    result = score_learner(champion, suite)
    assert result.scores == pytest.approx({each.task.id: evaluations[each.task.id].score for each in suite})
    as_function = score_learner(lambda task: lambda observations: champion(task).act(observations)[0], suite)
    assert as_function.scores == pytest.approx(result.scores, abs=0.01)
    path.write_text(path.read_text().replace("steps = 60", "steps = 61"))
    with pytest.raises(InvalidArgument, match="edited"):
        load_suite(path)


def test_the_shipped_suite_holds_50_diverse_tasks_with_true_reference_returns(client):
    suite = load_suite()
    assert len({each.task.id for each in suite}) == 50
    assert diversity([each.task for each in suite]) > 0.8
    for each, baselines in zip(
        suite[::10], client.baselines([each.task for each in suite[::10]]), strict=True
    ):
        assert baselines.evaluation.score(each.scale.reference_return) == pytest.approx(1, abs=0.02)
        assert baselines.evaluation.score(each.scale.random_return) == pytest.approx(0, abs=0.02)
    assert abs(score_learner(lambda task: Population((3, 1), np.zeros((1, 4)))).mean) < 0.2
