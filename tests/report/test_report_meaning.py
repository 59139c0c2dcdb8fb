"""A report shows what means something, and its charts are true to their numbers."""

import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from coevo.client import MemberReport, RoundReport
from coevo.loop import RunSettings
from coevo.parameters.task import ParameterTask
from coevo.report import report_html
from coevo.report.pages import charts, reading
from coevo.report.pages.round_statistics import MAX_CHARTS

SCORES = [[0.1, 0.3], [0.2, 0.7], [0.6, 0.9]]


def record(client, settings, member, statistics=lambda number: {}):
    """Three rounds of two tasks, which have no pictures to draw."""
    [task_id] = client.create_tasks([ParameterTask("space", {"x": 1})])
    client.open_run("run", "evolve", settings)
    for number, scores in enumerate(SCORES, 1):
        members = [
            MemberReport(**{"key": key, "task_id": task_id, "status": "kept"} | member(key, score))
            for key, score in enumerate(scores, 2 * number)
        ]
        client.record_round(
            RoundReport(run="run", number=number, steps=1, members=members, statistics=statistics(number))
        )
    return html.unescape(report_html(client, "run"))


def titles(page, tag):
    return re.findall(f"<{tag}>(.*?)</{tag}>", page)


def test_a_random_run_has_no_lineage_no_species_and_no_chart_twice(client):
    page = record(
        client,
        RunSettings.of("bike", "random").to_json(),
        lambda key, score: (
            {"score": score, "fitness": score, "difficulty": 1 - score}
            if key > 2
            else {"status": "unfinished", "fitness": 0}
        ),
        lambda number: {"kept": number, "spent": number, "own": {"loss": 1 / number}},
    )
    assert titles(page, "h2") == ["Over time", "Statistics", "Gallery", "Settings"]
    assert titles(page, "h4") == ["Difficulty", "Selection", "own.loss"]
    assert "The fitness is one minus this." in page
    assert "<li>species" not in page


def test_what_differs_is_all_shown(client):
    def member(key, score):
        figures = {"score": score, "fitness": score**2, "difficulty": score / 2}
        bred = {"species": key % 2, "parent_keys": [2] if key > 3 else []}
        return figures | bred | {"status": "kept" if key < 7 else "trivial"}

    page = record(client, {}, member, lambda number: {"kept": number})
    assert "Lineage" in titles(page, "h2")
    assert titles(page, "h4") == ["Difficulty", "Score", "Fitness", "Species", "Selection", "kept"]


def test_no_statistic_is_dropped(client):
    def statistics(number):
        many = {f"n{index:02}": index + number for index in range(MAX_CHARTS)}
        return many | {"fixed": 7, "phase": "late"} | ({"early": number} if number < 3 else {})

    page = record(client, {}, lambda *_: {"fitness": 0}, statistics)
    assert titles(page, "h4") == ["early", *(f"n{index:02}" for index in range(MAX_CHARTS - 1))]
    rows = re.findall('"row">(.*?)</th><td>(.*?)<', page)
    assert rows == [("fixed", "7"), (f"n{MAX_CHARTS - 1}", str(MAX_CHARTS + 2)), ("phase", "late")]


@pytest.mark.parametrize(
    "values",
    [
        [0.2, 0.9, 0.5],
        [-3, 4, 40],
        [1e-7, 3e-7, 2e-7],
        [1e9, 1e9 + 50, 1e9 + 20],
        [2e4, 9e5, 0],
        [-1e29, 1e29, 0],
    ],
)
def test_a_charts_points_lie_where_its_labels_say(values):
    chart = ElementTree.fromstring(charts.line_chart([1, 2, 3, 4], {"red": [*values, None]}, "<x>", "").svg)
    labels = [each for each in chart if each.get("text-anchor") == "end"]
    marked = [float(each.text.replace("\N{MINUS SIGN}", "-").replace("k", "e3")) for each in labels]
    assert len(set(marked)) == len(marked) > 1
    levels = [float(each.get("y")) - 4 for each in labels]
    drawn = np.array(chart.find("{*}polyline").get("points").split(), float)[1::2]
    slope = (levels[-1] - levels[0]) / (marked[-1] - marked[0])
    np.testing.assert_allclose(drawn, levels[0] + slope * (np.array(values) - marked[0]), atol=0.5)


@pytest.mark.parametrize("values", [[None], [0], [5, 5], [1e30, 1e30], [5e-324, 0], [1, 1 + 1e-15]])
def test_a_chart_without_a_range_has_finite_points(values):
    svg = charts.line_chart(range(len(values)), {"red": values}, "round", "y").svg
    assert ElementTree.fromstring(svg).findall("{*}text")
    assert not re.search("nan|inf", svg)


def test_a_reader_that_follows_a_run_agrees_with_one_that_reads_it_whole(client, monkeypatch):
    for name, value in {"MAX_POINTS": 6, "CHART_ROUNDS": 4, "_SLACK": 1}.items():
        monkeypatch.setattr(reading, name, value)
    client.open_run("run", "evolve", {})
    reader = reading.RunReader(client)

    def grow(*numbers, steps=1):
        for number in numbers:
            client.record_round(RoundReport(run="run", number=number, steps=steps, checkpoint=b"state"))
        return client.get_run("run")

    def check(run):
        assert reader.timeline(run) == reading.read_timeline(client, run)
        assert reader.spread(run) == reading.RunReader(client).spread(run)

    check(grow(1))
    check(grow(2, 3, 4, 5, 6, 7))
    overtaken = grow(8)
    grow(9, 10)
    check(overtaken)
    check(grow())
    client.undo_round("run", 10)
    check(run := grow(10, steps=100))
    assert (reader.timeline(run).numbers, reader.timeline(run).total_steps) == ([1, 3, 5, 7, 9, 10], 109)
    hurried = reading.RunReader(client)
    assert [(len(hurried.spread(run, seconds=0)), hurried.hurried) for _ in range(3)] == [
        (2, True),
        (3, True),
        (4, False),
    ]
