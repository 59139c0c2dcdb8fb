import numpy as np
import pytest

from coevo.core.breeding import random_population
from coevo.core.errors import InvalidArgument
from coevo.core.tiles import DEPTH
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score, trajectories
from coevo.dynamics.starts import evaluation_starts, search_starts
from coevo.learners.elitist.racing import SCOUTS, Race
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import RacedSettings, SearchJob, SearchSettings

SMALL = SearchSettings(population=30, elites=3, generations=8)


@pytest.fixture(scope="module")
def pendulum():
    return simulator_for(PENDULUM)


def test_the_default_search_swings_the_pendulum_up_and_balances_it(pendulum):
    hanging = [[1.5 * np.pi + 0.1, 0]]
    for result in run_searches([SearchJob(pendulum, seed) for seed in (0, 1)], SearchSettings()):
        paths = trajectories(
            pendulum, result.champion, np.concatenate([hanging, evaluation_starts(PENDULUM)])
        )[0]
        upright = np.sin(paths[:, -40:, 0]).min(axis=1) > 0.9
        assert upright[0]
        assert upright.mean() > 0.9


def test_the_curve_never_falls_and_ends_at_the_champions_return(pendulum):
    (result,) = run_searches([SearchJob(pendulum, 0)], SMALL)
    returns = score(pendulum, result.elites, search_starts(PENDULUM)).mean_returns
    assert (np.diff(result.curve) >= 0).all()
    assert result.curve[0] < result.curve[-1] == returns[0]
    assert (np.diff(returns) <= 0).all()
    assert result.steps == (30 + 7 * 27) * 25 * 200


def test_a_seed_fixes_a_search_whatever_runs_beside_it(pendulum, threads):
    threads(3)
    together = run_searches([SearchJob(pendulum, seed) for seed in range(3)], SMALL)
    threads(1)
    (alone,) = run_searches([SearchJob(pendulum, 2)], SMALL)
    assert alone.elites == together[2].elites != together[1].elites


def test_a_search_begins_from_what_it_inherits(pendulum):
    (parent,) = run_searches([SearchJob(pendulum, 0)], SMALL)
    (child,) = run_searches([SearchJob(pendulum, 1, parent.elites)], SMALL)
    assert child.curve[0] == parent.curve[-1]
    with pytest.raises(InvalidArgument, match="inherit"):
        run_searches([SearchJob(pendulum, 1, random_population((3, 4, 1), 1, 0))], SMALL)


@pytest.mark.parametrize("bad", [{"elites": 200}, {"generations": 0}, {"mutation": np.nan}, {"hidden": (0,)}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(InvalidArgument, match="must be"):
        SearchSettings(**bad)


def test_a_race_runs_fewer_episodes_and_ends_as_well(pendulum):
    jobs, starts = [SearchJob(pendulum, seed) for seed in range(2)], search_starts(PENDULUM)
    exact, raced = (run_searches(jobs, kind(generations=12)) for kind in (SearchSettings, RacedSettings))
    for whole, result in zip(exact, raced, strict=True):
        returns = score(pendulum, result.elites, starts).mean_returns
        assert result.curve[0] == whole.curve[0]
        assert result.curve[-1] == returns[0]
        assert (np.diff(returns) <= 0).all()
        assert result.steps < 0.75 * whole.steps
        assert result.curve[-1] > whole.curve[5]


def test_a_race_drops_only_children_that_the_elites_best_returns_could_not_save():
    truth = np.random.default_rng(0).normal(size=(100, 25)) - np.linspace(0, 3, 100)[:, None]
    truth[:10] = truth[:10][np.argsort(-truth[:10].sum(axis=1))]
    returns, children = np.where(np.arange(100)[:, None] < 10, truth, np.nan), np.arange(10, 100)
    truth[10:] = np.minimum(truth[10:], truth[:10].max(axis=0))
    asked = np.zeros(truth.shape, bool)

    def look_up(weights, rows, chosen):
        asked[np.ix_(rows, range(25) if chosen is None else chosen)] = True
        own = truth[rows] if chosen is None else truth[rows][:, chosen]
        return own, own.size

    episodes = Race(look_up, returns).run(None, np.arange(10), children, children % 10)
    finished = np.isfinite(returns).all(axis=1)
    assert (returns[finished] == truth[finished]).all()
    assert (truth[~finished].sum(axis=1) <= truth[9].sum()).all()
    assert episodes == asked.sum()
    # Scouts aside, a child runs on to the first judgement at which it is hopeless, and no further.
    order = np.argsort(-asked.sum(axis=0), kind="stable")
    hopes = truth[:10].max(axis=0).sum() - np.cumsum((truth[:10].max(axis=0) - truth)[:, order], axis=1)
    judgements = [tiles * DEPTH for tiles in (1, 2, 4, 6) if tiles * DEPTH < 25]
    needed = [next((at for at in judgements if own[at - 1] <= truth[9].sum()), 25) for own in hopes[10:]]
    assert sum(needed) <= episodes <= sum(needed) + SCOUTS * (25 - DEPTH) < 90 * 25


@pytest.mark.parametrize(("population", "elites", "episodes"), [(2, 1, 1), (3, 2, 4), (9, 1, 40)])
def test_the_smallest_races_run(pendulum, population, elites, episodes):
    [result] = run_searches([SearchJob(pendulum, 0)], RacedSettings(population, elites, 5, episodes))
    starts = search_starts(PENDULUM, episodes)
    assert result.curve[-1] == score(pendulum, result.champion, starts).mean_returns[0]
