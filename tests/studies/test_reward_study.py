import json
from dataclasses import replace

import numpy as np
import pytest

from coevo.cli.main import main
from coevo.client import connect
from coevo.core.errors import Conflict
from coevo.core.tic import time_in_convergence
from coevo.dynamics.task import HitmapSettings
from coevo.learners.elitist.settings import SearchSettings
from coevo.server import serve
from coevo.studies.assessing import CUDA_SEARCHES, Protocol, split_batches
from coevo.studies.rewards.study import QUICK, Study, StudyRun
from coevo.studies.rewards.summary import summarise

TREATMENTS = ("analytic-stable", "empirical-stable", "uniform")
SEARCH = SearchSettings(population=10, elites=1, generations=10)
STUDY = Study(3, TREATMENTS, Protocol(SEARCH, runs=2), HitmapSettings(resolution=0.1))
OPTIONS = ["--tasks=3", "--runs=2", "--population=10", "--generations=10", "--hitmap-resolution=0.1"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The database of a finished study, and its outcomes."""
    db = tmp_path_factory.mktemp("study") / "coevo.db"
    with serve(db) as address, connect(address) as client:
        run = StudyRun(client, STUDY)
        run.complete()
        return db, run.assessed()


def command(db, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["study", "rewards", "--db", str(db), *map(str, arguments)])
    return stop.value.code


def test_every_treatment_is_tried_on_the_same_dynamics(finished):
    _, outcomes = finished
    assert [(each.assessment.treatment, each.number) for each in outcomes] == [
        (treatment, number) for treatment in TREATMENTS for number in (1, 2, 3)
    ]
    assert len({(each.number, each.task.rates) for each in outcomes}) == 3
    assert all(each.curves.shape == (2, 10) and each.assessment.confirmed for each in outcomes)


def test_an_interrupted_study_searches_only_the_rest_and_ends_the_same(client, finished):
    def interrupt(conditions):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        StudyRun(client, STUDY).complete(recorded=interrupt)
    run, generations = StudyRun(client, STUDY), []
    pending = len(run.pending())
    run.complete(advance=generations.append)
    assert 0 < sum(generations) <= pending * 2 * 10 < 9 * 2 * 10
    assert run.assessed() == finished[1]
    assert len(list(client.list_assessments(run.name))) == 9


def test_the_default_name_differs_where_the_settings_do():
    mutated = replace(STUDY, protocol=Protocol(replace(SEARCH, mutation=0.1), runs=2))
    assert len({study.name for study in (Study(), QUICK, STUDY, mutated)}) == 4
    assert replace(STUDY, treatments=TREATMENTS[::-1] * 2).name == STUDY.name


def test_a_named_run_refuses_other_settings(client):
    StudyRun(client, STUDY, "mine")
    with pytest.raises(Conflict, match="tasks was 3 and is now 4"):
        StudyRun(client, replace(STUDY, tasks=4), "mine")


@pytest.mark.parametrize("count", [0, 1, 19, 39, 225])
def test_gpu_batches_are_full_and_lose_no_task(count):
    batches = split_batches(range(count), 10, "cuda")
    assert [task for batch in batches for task in batch] == list(range(count))
    assert all(min(10 * count, CUDA_SEARCHES) <= 10 * len(batch) < 2 * CUDA_SEARCHES for batch in batches)


def test_undefined_tic_is_always_left_out_and_trivial_tasks_unless_by_the_papers_rule(finished):
    def changed(outcome, curve, trivial):
        fields = {"curves": np.array([curve]), "tic": time_in_convergence([curve]), "trivial": trivial}
        return outcome._replace(assessment=replace(outcome.assessment, **fields))

    first, second, third = finished[1][:3]
    outcomes = [
        changed(first, range(20), False),
        changed(second, [0] + [1] * 9, True),
        changed(third, [1] * 9, False),
    ]
    ours, papers = summarise(outcomes, 0), summarise(outcomes, 0, keep_trivial=True)
    name = TREATMENTS[0]
    assert (ours.mean_tic[name], ours.left_out[name]) == pytest.approx((0.15, 2 / 3))
    assert (papers.mean_tic[name], papers.left_out[name]) == pytest.approx(((0.15 + 0.9) / 2, 1 / 3))
    assert [means[name] for means in ours.mean_tic_by_threshold.values()] == pytest.approx(
        [0.3, 0.2, 0.15, 0.15]
    )
    assert summarise(outcomes[2:], 0).mean_tic == {name: None}


def test_the_command_reports_and_draws_a_finished_study_without_searching(finished, capsys, tmp_path):
    db, outcomes = finished
    assert command(db, *OPTIONS, "--treatments", ",".join(TREATMENTS), "--json", "--figures", tmp_path) == 0
    output = capsys.readouterr()
    result = json.loads(output.out)
    assert "9 of 9 conditions are stored" in output.err
    assert result["mean_tic"] == summarise(outcomes, 0).mean_tic
    assert [each["tic"] for each in result["conditions"]] == [each.assessment.tic for each in outcomes]
    assert {path.name for path in tmp_path.iterdir()} == {"tic.png", "convergence.png", "behaviour.png"}


def test_a_study_of_one_condition_prints_its_table(db, capsys):
    assert command(db, *OPTIONS, "--tasks=1", "--treatments=uniform") == 0
    assert capsys.readouterr().out.count("\nuniform ") == 2


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--treatments=uniforn", "did you mean 'uniform'"),
        ("--generations=4", "from 5"),
        ("--tasks=0", "number of tasks"),
        ("--figure-task=2", "needs --figures"),
        ("--device=gpu", "unknown device"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_stored(db, capsys, option, message):
    assert command(db, option) == 1
    assert message in capsys.readouterr().err
    assert not db.exists()
