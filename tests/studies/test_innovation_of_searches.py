"""Innovation in real searches, and in their assessments."""

import tracemalloc

import numpy as np
import pytest

from coevo.core.innovation import champion_generations, innovation_metrics, split_gain
from coevo.dynamics.behaviour import behaviours
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.scoring import score, trajectories
from coevo.dynamics.starts import search_starts
from coevo.dynamics.taskfile import parse_task
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchSettings
from coevo.studies import assessing
from coevo.studies.assessing import Protocol, search_tasks

SHORT = SearchSettings(population=12, elites=3, generations=15, episodes=5)


def searched(simulator, seeds, settings):
    """Each search's result and innovation."""
    starts = search_starts(simulator.task, settings.episodes)
    results = run_searches([SearchJob(simulator, seed) for seed in seeds], settings, keep_champions=True)
    return [(each, split_gain(each.curve, behaviours(simulator, each.champions, starts))) for each in results]


def test_on_the_pendulum_balancing_is_innovation_and_polishing_it_is_fine_tuning():
    simulator = simulator_for(PENDULUM)
    for result, found in searched(simulator, [2, 6], SearchSettings(generations=60, mutation=0.5)):
        generations = champion_generations(result.curve)
        heights = np.sin(trajectories(simulator, result.champions, search_starts(PENDULUM))[:, :, -50:, 0])
        balancing = generations[(heights.min(axis=2) > 0.8).mean(axis=1) > 0.5]
        assert found.generations[-1] == balancing[0]
        assert result.curve[-1] > result.curve[balancing[0]] + 0.3


def test_a_search_keeps_one_champion_for_each_rise_of_its_curve():
    simulator = simulator_for(PENDULUM)
    ((result, _),) = searched(simulator, [0], SHORT)
    returns = score(simulator, result.champions, search_starts(PENDULUM, SHORT.episodes)).mean_returns
    assert 1 < len(returns) < SHORT.generations
    assert returns.tolist() == np.unique(result.curve).tolist()


@pytest.mark.parametrize("batch_bytes", [1, 2**29])
def test_each_report_has_the_figures_of_its_own_runs_in_any_batches(batch_bytes, monkeypatch):
    monkeypatch.setattr(assessing, "_BATCH_BYTES", batch_bytes)
    tasks = [PENDULUM, Distribution(Shape(2, 2, 2), viability=True).sample(0)]
    simulators = [simulator_for(task) for task in tasks]
    for simulator, report in zip(simulators, search_tasks(simulators, Protocol(SHORT, runs=5)), strict=True):
        results, innovations = zip(*searched(simulator, report.seeds, SHORT), strict=True)
        assert report.curves.tolist() == [result.curve.tolist() for result in results]
        assert report.metrics == innovation_metrics(innovations)


def test_the_figures_are_stored_beside_tic_and_are_none_without_gain(client):
    flat = parse_task('[dynamics]\nB1 = "A1"\n[reward]\nrate = "1"')
    client.create_tasks([PENDULUM, flat])
    reports = search_tasks([simulator_for(PENDULUM), simulator_for(flat)], Protocol(SHORT, runs=3))
    rising, level = client.record_assessments(reports)
    assert rising.metrics == reports[0].metrics
    assert 0 < rising.metrics["innovation_share"] <= 1
    assert level.metrics == {"innovation_share": None, "innovation_effort": None, "innovations": 0}


def test_many_runs_hold_the_champions_of_one_batch_at_a_time(monkeypatch):
    simulator, runs = simulator_for(PENDULUM), 150
    search_tasks([simulator], Protocol(SHORT, runs=1))
    peaks = []
    for batch_bytes in (2**29, 2**20):
        monkeypatch.setattr(assessing, "_BATCH_BYTES", batch_bytes)
        tracemalloc.start()
        search_tasks([simulator], Protocol(SHORT, runs=runs))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] / 2
