"""The innovation metric, on curves and behaviours whose answer is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coevo.core.errors import InvalidArgument
from coevo.core.innovation import RADIUS, champion_generations, innovation_metrics, split_gain


def split(curve, places, **options):
    """`places` has each generation's behaviour, as a point on a line."""
    return split_gain(curve, np.array(places)[champion_generations(curve), None], **options)


def test_pure_fine_tuning_has_no_innovation():
    found = split([1, 2, 3, 5], [0, 0.1, -0.1, 0.2])
    assert (found.share, found.tuning_gain, found.generations, found.effort) == (0, 4, (), None)


def test_one_jump_is_all_innovation():
    found = split([1, 1, 1, 4, 4], [0, 0, 0, 2, 2])
    assert (found.share, found.innovation_gain, found.generations, found.effort) == (1, 3, (3,), 0.75)


def test_a_mixture_gives_its_known_share_and_weighs_generations_by_gain():
    found = split([0, 1, 3, 3, 9, 10], [0, 1, 1.1, 1.1, 2, 2.1])
    assert (found.innovation_gain, found.tuning_gain, found.share) == (7, 3, 0.7)
    assert found.generations == (1, 4)
    assert found.effort == pytest.approx((1 * 1 + 6 * 4) / 7 / 5)


@pytest.mark.parametrize("generation", [1, 50, 100])
def test_a_later_change_took_more_effort(generation):
    step = 1.0 * (np.arange(101) >= generation)
    assert split(step, step).effort == generation / 100


def test_a_behaviour_that_flips_back_and_forth_counts_once():
    found = split([0, 1, 2, 3, 4], [0, 2, 0.1, 2.1, 0])
    assert (found.generations, found.share) == ((1,), 0.25)


def test_slow_drift_is_fine_tuning_however_far_it_goes():
    assert split(np.arange(50), np.arange(50) * 0.9 * RADIUS).share == 0


def test_a_return_to_ground_that_drift_covered_is_no_innovation():
    assert split(np.arange(7), [0, 0.4, 0.8, 1.2, 1.6, 2, 1]).share == 0


def test_the_radius_sets_what_counts_as_new():
    assert [split([0, 1], [0, 1], radius=radius).share for radius in (0.9, 1)] == [1, 0]


def test_only_generations_that_beat_all_before_them_count():
    curve = [2, 0, 1, 2, 5, 3]
    assert champion_generations(curve).tolist() == [0, 4]
    assert split(curve, [0, 3, 6, 9, 0.1, 12]).tuning_gain == 3


@pytest.mark.parametrize("curve", [[3], [3, 3, 3], [3, 2, 1]])
def test_a_search_without_gain_has_no_share_and_no_effort(curve):
    assert innovation_metrics([split(curve, np.arange(len(curve)))]) == {
        "innovation_share": None,
        "innovation_effort": None,
        "innovations": 0,
    }


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-99, 99), st.floats(-3, 3)), min_size=1), st.floats(1e-6, 1e6))
def test_the_parts_sum_to_the_gain_and_the_reward_scale_does_not_matter(search, scale):
    curve, places = np.array(search).T
    found, scaled = split(curve, places), split((curve + 7) * scale, places)
    assert found.innovation_gain + found.tuning_gain == curve.max() - curve[0]
    assert scaled.generations == found.generations
    assert (scaled.share, scaled.effort) == pytest.approx((found.share, found.effort))


def test_each_figure_is_a_median_over_the_runs_that_define_it():
    runs = [
        split([0, 0, 0], [0, 0, 0]),
        split([0, 1, 2], [0, 0, 0]),
        split([0, 1, 4], [0, 1, 1]),
        split([0, 0, 1], [0, 0, 1]),
    ]
    assert innovation_metrics(runs) == {
        "innovation_share": 0.25,
        "innovation_effort": 0.75,
        "innovations": 0.5,
    }


@pytest.mark.parametrize(
    ("curve", "behaviours", "radius", "cause"),
    [
        ([], [], 1, "generations"),
        ([[0, 1]], [[0], [1]], 1, "generations"),
        ([0, np.nan], [[0], [1]], 1, "finite"),
        ([0, 1], [[0], [np.inf]], 1, "finite"),
        ([0, 0, 1], [[0], [0], [1]], 1, "2 champions"),
        ([0, 1], [0, 1], 1, "features"),
        ([0, 1], [[0], [1]], -1, "radius"),
    ],
)
def test_bad_input_is_refused_with_its_cause(curve, behaviours, radius, cause):
    with pytest.raises(InvalidArgument, match=cause):
        split_gain(curve, behaviours, radius)
