"""`coevo compare`, and `score_learner` as the way into it."""

import json
import shlex
from dataclasses import asdict, replace
from html import unescape

import numpy as np
import pytest

from coevo.cli.main import main
from coevo.core.errors import Conflict, InvalidArgument
from coevo.core.policy import Population
from coevo.core.tic import time_in_convergence
from coevo.dynamics import format_task
from coevo.learners.elitist import SEARCHES
from coevo.report import report_html
from coevo.report.figures.compare import comparison_figure
from coevo.report.files import render
from coevo.studies import load_suite, score_learner
from coevo.studies.compare.study import Comparison, ComparisonRun
from coevo.studies.suites.curves import SHARES

SUITE = load_suite()[:2]
SMALL = "--tasks 2 --steps 40000 --seeds 2"


def constant(bias):
    return Population((3, 1), [[0, 0, 0, bias]])


def as_function(policy):
    return lambda observations: policy.act(observations)[0]


def by_name(printed):
    return {each["learner"]: each for each in printed["learners"]}


def compared(client, *learners, steps=100):
    return ComparisonRun(client, Comparison(learners, SUITE, steps)).complete()


def test_built_in_learners_keep_to_the_budget_and_are_scored_by_the_server(coevo, client, tmp_path):
    printed = coevo(f"compare {SMALL} --server {client.address} --figure out/curves.png --json")
    best, other = printed["learners"]
    assert {best["learner"], other["learner"]} == {"elitist", "ppo"}
    assert (best["behind"], other["behind"]) == (0, pytest.approx(best["score"] - other["score"]))
    assert other["behind"] > 0
    for each in (best, other):
        evaluations = {own.id: own for own in client.list_evaluations(each["run"], learner=each["learner"])}
        stored = {own.task_id: own for own in client.list_assessments(each["run"], curves=True)}
        assessments = [stored[own.task.id] for own in SUITE]
        scores = np.array(
            [
                [own.scale.score(evaluations[id].mean_return) for id in assessment.evaluation_ids]
                for own, assessment in zip(SUITE, assessments, strict=True)
            ]
        )
        assert scores.shape == (2, 2)
        assert each["score"] == pytest.approx(scores.mean())
        assert each["interval"] == pytest.approx(sorted(scores.mean(axis=1)))
        assert each["seed_range"] == pytest.approx(sorted(scores.mean(axis=0)))
        assert each["seed_range"][0] < each["seed_range"][1]
        assert all(own.confirmed for own in assessments)
        tic = [value for own in assessments if (value := time_in_convergence(own.curves)) is not None]
        assert each["tic"] == pytest.approx(np.mean(tic))
        assert 32_000 < each["steps"] <= 40_000
        assert (each["curve"]["steps"][-1], each["curve"]["score"][0]) == (40_000, 0)
        assert each["curve"]["score"][-1] == pytest.approx(each["score"], abs=0.15)
    assert (tmp_path / "out/curves.png").read_bytes().startswith(b"\x89PNG")
    table = coevo(f"compare {SMALL} --server {client.address}")
    assert table.splitlines()[-2].split()[:2] == [best["learner"], f"{best['score']:.3f}"]


def test_an_interrupted_comparison_resumes_to_the_same_result_and_shares_its_work(coevo, client, threads):
    def interrupt(_):
        raise KeyboardInterrupt

    threads(1)
    opened = ComparisonRun(client, Comparison(["ppo", "elitist"], SUITE, 40_000, 2), "stopped")
    with pytest.raises(KeyboardInterrupt):
        opened.complete(interrupt)
    assert len(opened.pending()) == 3
    assert "unfinished" in report_html(client, "stopped")
    line = f"compare ppo elitist {SMALL} --run stopped --json"
    assert coevo(f"{line} --server {client.address}") == coevo(f"{line} --db whole.db --threads 2")
    larger = Comparison(["ppo"], load_suite()[:3], 40_000, 2)
    assert [task for _, task in ComparisonRun(client, larger).pending()] == [larger.suite[2].task]
    assert "seeds was 2 and is now 3" in coevo(f"{line} --seeds 3", 1)


def test_an_added_search_is_compared_and_stays_readable_without_its_code(coevo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(SEARCHES, "added", SEARCHES["elitist"])
        printed = by_name(coevo(f"compare added elitist {SMALL} --json"))
    # Its generations are counted as if it scored its elites again, which this one does not.
    assert (printed["added"]["steps"], printed["elitist"]["steps"]) == (30_000, 40_000)
    assert by_name(coevo(f"compare added elitist {SMALL} --json")) == printed
    [wider] = coevo(f"compare elitist {SMALL} --population 7 --json")["learners"]
    assert wider["steps"] == 35_000


@pytest.mark.parametrize("form", [lambda policy: policy, as_function])
def test_a_scored_learner_reaches_the_record_the_leaderboard_and_a_comparison(client, form):
    def learn(task, seed):
        yield 25, form(constant(0))
        yield 50, form(constant(1 - 2 * seed))

    result = score_learner(learn, SUITE, seeds=2, client=client, name="mine", steps=100)
    assert result.scores == pytest.approx(score_learner(learn, SUITE, seeds=2).scores)
    [standing] = client.leaderboard(each.task for each in SUITE)
    assert (standing.learner, standing.tasks, standing.evaluations) == ("mine", 2, 4)
    [row] = compared(client, "mine")
    assert (row.run, row.scores, row.seeds, row.steps) == (result.run, result.scores, 2, 50)
    before, first, last = np.split(row.curve["score"], [SHARES // 4, SHARES // 2])
    assert (set(before), len(set(first)), len(set(last))) == ({0}, 1, 1)
    assert len({0, first[0], last[0]}) == 3
    assert "The results are those of mine." in report_html(client, result.run)


def test_only_a_named_scoring_resumes(client):
    def learn(task):
        asked.append(task)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return constant(1)

    asked, keywords = [], {"client": client, "name": "mine"}
    with pytest.raises(KeyboardInterrupt):
        score_learner(learn, SUITE, run="first", **keywords)
    resumed = score_learner(learn, SUITE, run="first", **keywords)
    assert asked == [SUITE[0].task, SUITE[1].task, SUITE[1].task]
    assert replace(score_learner(learn, SUITE, **keywords), run="first") == resumed
    assert len(asked) == 5
    with pytest.raises(Conflict, match="steps was None"):
        score_learner(learn, SUITE, run="first", steps=5, **keywords)


def test_a_comparison_takes_the_scoring_that_suits_its_budget(client):
    def scored(steps, bias, suite=SUITE):
        return score_learner(lambda task: constant(bias), suite, client=client, name="mine", steps=steps).run

    def taken():
        [row] = compared(client, "mine")
        assert f"{row.score:.3f}" in report_html(
            client, ComparisonRun(client, Comparison(["mine"], SUITE, 100)).name
        )
        return row.run, row.steps, row.over_budget

    large = scored(500, 1)
    assert taken() == (large, 500, True)
    unstated = scored(None, -1)
    assert taken() == (unstated, None, False)
    _, latest, _, _ = scored(80, 1), scored(80, 0.5), scored(20, 1), scored(100, 1, SUITE[:1])
    assert taken() == (latest, 80, False)


def test_a_learner_with_only_evaluations_needs_one_on_every_task(coevo, client):
    line = f"compare ppo remote {SMALL} --server {client.address}"
    assert "unknown learner 'remote'" in coevo(line, 1)
    returns = [client.evaluate(SUITE[0].task, constant(bias), "remote").mean_return for bias in (1, -1)]
    assert f"no evaluation on 1 of the suite's 2 tasks, such as {SUITE[1].task.id}" in coevo(line, 1)
    assert not list(client.list_runs())
    client.evaluate(SUITE[1].task, constant(1), "remote")
    [row] = compared(client, "remote")
    assert row.scores[SUITE[0].task.id] == pytest.approx(SUITE[0].scale.score(np.mean(returns)))
    assert (row.steps, row.tic, row.curve, row.seeds) == (None, None, None, None)


def test_names_stay_text_and_the_pages_command_repeats_the_comparison(client, tmp_path, monkeypatch, capsys):
    names = ["-<img src=x> $\\frac{$ 任务", "_hidden"]
    for bias, name in enumerate(names):
        score_learner(lambda task, bias=bias: constant(bias), SUITE[1:], client=client, name=name)
    opened = ComparisonRun(client, Comparison(names, SUITE[1:]))
    results = opened.complete()
    figure = comparison_figure(results, 1, 100)
    assert {each.get_text() for each in figure.axes[1].get_yticklabels()} == set(names)
    assert render(figure)
    page = report_html(client, opened.name)
    assert "<img src=x>" not in page
    assert f"{names[0]} or {names[1]}?" in unescape(page)
    command = page.partition('<pre class="command">')[2].partition("</pre>")[0]
    words = shlex.split(unescape(command.replace("<span>", "").replace("</span>", "")))
    task = {"id": SUITE[1].task.id, "file": format_task(SUITE[1].task), "scale": asdict(SUITE[1].scale)}
    (tmp_path / "suite.json").write_text(json.dumps({"tasks": [task]}))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main([words[1], "--json", f"--server={client.address}", *words[2:]])
    assert json.loads(capsys.readouterr().out)["learners"] == list(map(asdict, results))
    assert client.get_run(opened.name).rounds == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("ppo --steps 8000", "ppo needs a budget of 8,192 steps"),
        ("elitist --steps 19999", "elitist needs a budget of 20,000 steps"),
        ("elitist --steps 40000 --population 9", "elitist needs a budget of 45,000 steps"),
        ("--population 3", "population must be"),
        ("ppo ppo", "named more than once"),
        ("a b c d e f g h i", "from 1 to 8"),
        ("--seeds 101", "seeds must be"),
        ("--tasks 51", "from 1 to 50"),
        ("--figure curves.txt", "must end in"),
        ("--suite empty.json", "at least one task"),
        ("pop", "no database"),
    ],
)
def test_a_mistaken_comparison_is_refused_before_anything_is_stored(coevo, db, options, message):
    db.with_name("empty.json").write_text('{"tasks": []}')
    assert message in coevo(f"compare {options}", 1)
    assert not db.exists()


def test_a_mistaken_scoring_is_refused(client):
    policy, recorded = constant(1), {"client": client, "name": "mine", "steps": 10}
    for message, learned, keywords in [
        ("give client= too", policy, {"name": "mine"}),
        ("give name= too", policy, {"client": client}),
        ("built-in learner", policy, recorded | {"name": "ppo"}),
        ("seeds must be", policy, {"seeds": 0}),
        ("Population or a function", None, {}),
        ("Population or a function", None, recorded),
        ("give steps= too", iter([(1, policy)]), recorded | {"steps": None}),
        ("yielded no policy", iter([]), recorded),
        ("its steps so far and a policy", iter([policy]), recorded),
        ("from 5 to", iter([(5, policy), (4, policy)]), recorded),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            score_learner(lambda task, learned=learned: learned, SUITE, **keywords)
    assert not list(client.list_evaluations())
