"""Reports of runs that are empty, unfinished, large or unusual, and the command's refusals."""

import html
import re
import shlex
from dataclasses import asdict, replace

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from report import record_population

from coevo.cli.main import main
from coevo.client import AssessmentReport, MemberReport, RoundReport
from coevo.core.breeding import random_population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.equations import parse_equation
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.learners.ppo.settings import PpoSettings
from coevo.loop import RunSettings
from coevo.loop.defaults import starting_from
from coevo.loop.teaching import CurriculumSettings
from coevo.records.reports import RUN_KINDS
from coevo.report import wording
from coevo.report.pages import reading
from coevo.report.pages.catalog import report_html
from coevo.report.pages.lineage import MAX_ROWS, ancestry, draw_lineage, generations, sources
from coevo.spaces import ParameterSpace
from coevo.studies.audit import AuditSettings
from coevo.studies.curricula.study import CurriculumStudy
from coevo.studies.rewards.study import Study, StudyRun
from coevo.studies.training.settings import TrainSettings
from coevo.terrain.sampling import TerrainDistribution

SETTINGS = {
    "evolve": RunSettings.of().to_json(),
    "teach": RunSettings.of(learner="remote").to_json(),
    "train": TrainSettings(PpoSettings(anneal=1000)).request(PENDULUM).settings,
    "audit": {"audited": "other", "rounds": 3, **asdict(AuditSettings())},
    "study": asdict(Study()),
    "curriculum": CurriculumSettings.of(ParameterSpace({"x": {"low": 0, "high": 1}}), "adr").to_json(),
}
# A contest has no rounds, and takes only its own settings.
RECORDING_KINDS = [kind for kind in RUN_KINDS if kind != "contest"]


def words(client, name="run"):
    page = report_html(client, name)
    return html.unescape(re.sub("<[^>]*>", "", page[page.index("<body>") :]))


def assess(client, task, curves, **fields):
    client.create_tasks([task])
    seeds = range(len(curves))
    report = AssessmentReport(
        task_id=task.id, learner="mine", seeds=seeds, steps=7, curves=curves, run="run", **fields
    )
    return client.record_assessments([report])[0]


def play(client, number, *members):
    reports = [
        MemberReport(**{"task_id": PENDULUM.id, "status": "kept", "fitness": 1} | each) for each in members
    ]
    client.record_round(RoundReport(run="run", number=number, steps=1, members=reports))


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["report", *map(str, arguments)])
    assert stop.value.code == 1
    return capsys.readouterr().err


@pytest.mark.parametrize("kind", RECORDING_KINDS)
def test_a_run_that_has_recorded_nothing_says_so_and_gives_its_command(client, kind):
    client.open_run("run", kind, SETTINGS[kind])
    text = words(client)
    assert re.search("unfinished|is recorded yet", text)
    assert re.search(rf"coevo {kind.replace('curriculum', 'teach')} (rewards )?--", text)


@pytest.mark.parametrize("kind", RECORDING_KINDS)
def test_a_programs_own_run_gets_a_page_whatever_it_stored(client, kind):
    client.open_run(
        "run", kind, {"task": 3, "tasks": "<b>", "family": ["x"], "ppo": None, "probe": {"population": "x"}}
    )
    statistics = {"$\\loss{$": 0.5, "novel": "many", "mean_return": [1], "huge": 10**400}
    client.record_round(RoundReport(run="run", number=1, steps=5, statistics=statistics))
    text = words(client)
    assert "no command repeats it" in text
    assert "tasks<b>" in text
    assert "$\\loss{$0.5" in text
    assert "novelmany" in text


@pytest.mark.parametrize(
    ("kind", "settings", "named"),
    [
        ("evolve", SETTINGS["evolve"] | {"colour": "red"}, "colour"),
        ("train", TrainSettings().request(PENDULUM).settings, "ppo.anneal"),
    ],
)
def test_no_command_is_given_for_settings_that_no_option_sets(client, kind, settings, named):
    client.open_run("run", kind, settings)
    text = words(client)
    assert f"no option sets {named}." in text
    assert "--run" not in text


@pytest.mark.parametrize(
    "chosen",
    [
        {"family": "walker", "teacher": "accel", "learner": "remote", "budget": 77, "replay": 0.7, "seed": 3},
        {"family": "bike", "learner": "elitist", "teacher": "mutation", "reach": 0.5, "episode_steps": 30},
        {"learner": "ppo", "steps": 500_000, "ppo.hidden": [8, 8], "novelty": 0, "treatment": "polynomial"},
        {"agents.population": 20, "probe_population": 50, "probe.elites": 3},
        starting_from(PENDULUM, {"tasks": 5}),
        {"learner": "remote", "novelty": 0.5, "tasks": 3},
    ],
)
def test_a_runs_command_opens_the_same_run(client, monkeypatch, chosen):
    settings, played = RunSettings.of(**chosen), []
    settings.request().open(client, "run")
    monkeypatch.setattr(
        "coevo.cli.evolve.play", lambda run, name, *_, **__: played.append((run.loop.settings, name))
    )
    with pytest.raises(SystemExit, match="0"):
        main(shlex.split(re.search("coevo ((teach|evolve) --.*)", words(client))[1]))
    assert played == [(settings, "run")]


def test_a_contests_page_names_its_entrants(client):
    client.open_contest("run", [PENDULUM])
    client.evaluate(PENDULUM, random_population((3, 1), 1, 0), "entrant", run="run")
    assert "The results are those of entrant." in words(client)


def test_no_command_is_given_for_a_criterion_of_the_users_own(client):
    client.open_run("run", "evolve", SETTINGS["evolve"] | {"criterion": "halfway"})
    assert "no command repeats it" in words(client)


def test_a_study_of_curricula_that_has_only_begun_says_so(client):
    client.open_run("run", "study", CurriculumStudy("walker", ("random",)).to_json())
    text = words(client)
    assert "0 of its 2 teachers" in text
    assert "coevo study curricula --run=run --family=walker --teachers=random,pretrained --seeds=5" in text


def test_an_extended_training_run_is_resumed_where_it_stands(client):
    client.create_tasks([PENDULUM])
    client.open_run("run", "train", SETTINGS["train"])
    client.record_round(RoundReport(run="run", number=1, steps=5000, statistics={"mean_return": 1}))
    text = words(client)
    assert "coevo train --run=run --steps=5000 --seed=0 pendulum" in text
    assert "first run it with --steps=1000" in text


def test_an_unfinished_study_shows_what_is_stored(client):
    task = StudyRun(client, Study(2, ("uniform",)), "run").pending()[0]
    assert assess(client, task, np.zeros((2, 6))).tic is None
    text = words(client)
    assert "1 of its 2 conditions" in text
    assert task.id in text


def test_an_unfinished_audit_shows_what_is_stored_however_long_its_curves(client):
    client.open_run("run", "audit", SETTINGS["audit"])
    stored = assess(client, PENDULUM, np.tile(np.linspace(0, 1, 5000), (200, 1)), group="evolved")
    text = words(client)
    assert "unfinished" in text
    assert f"TIC {stored.tic:.0%}" in text


def test_a_run_whose_tasks_were_all_pruned_has_no_gallery(client):
    client.create_tasks([PENDULUM])
    client.open_run("run", "evolve", SETTINGS["evolve"])
    play(client, 1, {"key": 1, "status": "trivial", "fitness": 0})
    assert "No task was kept" in words(client)


def test_searches_on_the_gallerys_tasks_give_its_curves(client):
    client.open_run("run", "evolve", SETTINGS["evolve"])
    stored = assess(client, PENDULUM, np.minimum(np.arange(20.0), 8)[None])
    play(client, 1, {"key": 1, "status": "$\\frac{$"}, {"key": 2})
    text = words(client)
    assert f"{PENDULUM.name}: TIC {stored.tic:.0%}" in text
    assert "$\\frac{$" in text


def test_estimated_tic_is_charted_and_the_summary_gives_the_measured(client):
    client.open_run("run", "evolve", SETTINGS["evolve"])
    client.create_tasks([PENDULUM])
    for number, estimate in enumerate([0.6, 0.2, None], 1):
        play(client, number, {"key": 1, "estimated_tic": estimate})
    other = replace(PENDULUM, steps=20, name="other")
    summary = [
        assess(client, task, np.minimum(np.arange(20.0), top)[None], group="summary")
        for task, top in ((PENDULUM, 8), (other, 12))
    ]
    client.record_assessments(
        [AssessmentReport(task_id=PENDULUM.id, learner="later", seeds=[0], steps=1, curves=[[0, 1]])]
    )
    text = " ".join(words(client).split())
    assert "Estimated TIC" in text
    assert "60% \N{RIGHTWARDS ARROW} 20%" in text
    assert f"estimated TIC 20% measured TIC {summary[0].tic:.0%}" in text
    for task, stored in zip((PENDULUM, other), summary, strict=True):
        assert f"{task.name}: TIC {stored.tic:.0%}" in text


def test_a_large_run_is_read_in_part_and_gives_a_small_page(client, monkeypatch):
    monkeypatch.setattr(reading, "MAX_RECORDS", 1000)
    monkeypatch.setattr(reading, "MAX_POINTS", 20)
    record_population(client, "run", 65, 60, [PENDULUM], SETTINGS["evolve"])
    run = client.get_run("run")
    sample, timeline = reading.read_sample(client, run), reading.read_timeline(client, run)
    assert [each.number for each in sample.spread] == list(range(1, 66, 4))
    assert [each.number for each in sample.latest] == list(range(49, 66))
    assert (len(timeline.rounds), timeline.rounds[-1].number, timeline.total_steps) == (17, 65, 65_000)
    page = report_html(client, "run")
    assert len(page) < 1_000_000
    for admission in ("show 17 of its rounds", "the last 17 generations", f"shows {MAX_ROWS} tasks"):
        assert admission in page


def test_a_huge_task_is_cut_short(client):
    task = Distribution(Shape(10, 10, 2), terms=200, steps=5).sample(0)
    client.create_tasks([task])
    client.open_run("run", "train", SETTINGS["train"] | {"task": task.id})
    text = words(client)
    assert len(text) < 8000
    for admission in ("more terms", "and 12 more equations", f"coevo task show {task.id}"):
        assert admission in text


def test_an_equation_reads_as_on_paper():
    rate = parse_equation("-0.12345*A1^2*sin(C1) - B1", Shape())
    assert " ".join(wording.equation("B1", rate, Shape()).split()) in (
        "dB₁/dt = \N{MINUS SIGN}0.123 A₁² sin(C₁) \N{MINUS SIGN} B₁",
        "dB₁/dt = \N{MINUS SIGN}B₁ \N{MINUS SIGN} 0.123 A₁² sin(C₁)",
    )


def test_the_lineage_joins_each_task_to_where_it_came_from(client):
    client.create_tasks([PENDULUM])
    client.open_run("run", "evolve", {})
    play(client, 1, {"key": 1}, {"key": 2}, {"key": 3})
    play(client, 2, {"key": 1}, {"key": 4, "parent_keys": [1, 2]})
    play(
        client,
        3,
        {"key": 5, "parent_keys": [4]},
        {"key": 6, "parent_keys": [3]},
        {"key": 7, "parent_keys": [6]},
    )
    rounds = [list(client.list_members("run", round=number)) for number in (1, 2, 3)]
    origins = sources(rounds)
    assert {node: found for node, found in origins.items() if found} == {
        (2, 1): [(1, 1)],
        (2, 4): [(1, 1), (1, 2)],
        (3, 5): [(2, 4)],
        (3, 6): [(1, 3)],
        (3, 7): [(3, 6)],
    }
    assert ancestry([(3, 5)], origins) == {(3, 5), (2, 4), (1, 1), (1, 2)}
    columns = {time: [each.key for each in own] for time, own in generations(rounds).items()}
    assert columns == {1: [1, 2, 3], 2: [1, 4], 2.5: [5, 6], 3: [7]}
    draw_lineage(axes := Figure().subplots(), rounds, [rounds[2][0]], {})
    assert [len(each.get_segments()) for each in axes.collections if isinstance(each, LineCollection)] == [
        3,
        3,
    ]


@pytest.mark.parametrize("body", ["bike", "walker"])
def test_a_curriculums_courses_are_shown_with_its_one_agent(client, body):
    tasks = client.generate_tasks(TerrainDistribution(body, steps=40), 0, 2)
    record_population(client, "run", 3, 2, tasks, {"family": body})
    assert words(client).count("The course, with its start and finish") == 2
    agent = random_population((tasks[0].observations, 4, tasks[0].actions), 1, 0)
    client.evaluate(tasks[0], agent, "ppo", run="run", round=2)
    assert words(client).count("first held-out episode") == 2


def test_mistakes_are_named_and_leave_files_alone(client, db, tmp_path, capsys):
    client.open_run("run", "study", {})
    at, kept = f"--server={client.address}", tmp_path / "kept.html"
    kept.write_text("mine")
    (tmp_path / "folder.html").mkdir()
    assert "'other'" in refusal(capsys, "other", at, "-o", kept)
    assert "must end in one of .html" in refusal(capsys, "run", at, "-o", db)
    assert "Is a directory" in refusal(capsys, "run", at, "-o", tmp_path / "folder.html")
    assert "no database" in refusal(capsys, "run", "--db", tmp_path / "typo.db", "-o", kept)
    assert kept.read_text() == "mine"
    assert not list(tmp_path.glob(".coevo*"))
