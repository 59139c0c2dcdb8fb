import numpy as np
import pytest
from scipy.stats import bootstrap

from coevo.core.seeds import generator
from coevo.studies.statistics import anova, bootstrap_interval

# Miles per gallon in R's mtcars, by cylinders and transmission.
MTCARS = {
    (4, "automatic"): [24.4, 22.8, 21.5],
    (4, "manual"): [22.8, 32.4, 30.4, 33.9, 27.3, 26.0, 30.4, 21.4],
    (6, "automatic"): [21.4, 18.1, 19.2, 17.8],
    (6, "manual"): [21.0, 21.0, 19.7],
    (8, "automatic"): [18.7, 14.3, 16.4, 17.3, 15.2, 10.4, 10.4, 14.7, 15.5, 15.2, 13.3, 19.2],
    (8, "manual"): [15.8, 15.0],
}


def test_an_unbalanced_anova_gives_the_known_type_two_table():
    cylinders, gears, values = zip(*((*cell, mpg) for cell in MTCARS for mpg in MTCARS[cell]), strict=True)
    table = anova(values, {"cylinders": cylinders, "gears": gears})
    assert [tuple(vars(effect).values()) for effect in table.values()] == [
        pytest.approx((456.40, 2, 24.158, 8.01e-7), rel=1e-3),
        pytest.approx((36.77, 1, 3.892, 0.05846), rel=1e-3),
        (pytest.approx(264.50, rel=1e-3), 28, None, None),
    ]


@pytest.mark.parametrize(
    ("values", "rows", "columns"),
    [([], "", ""), ([0.5], "a", "x"), ([1, 2, 4], "abc", "xxx"), ([1, 2, 3, 4], "aabb", "xyxy")],
)
def test_without_a_residual_nothing_is_tested(values, rows, columns):
    assert [effect.p for effect in anova(values, {"row": rows, "column": columns}).values()] == [None] * 3


def test_the_interval_of_a_mean_is_two_standard_errors_wide_on_each_side():
    values = np.random.default_rng(0).normal(size=400)
    margin = 1.96 * values.std() / 20
    assert bootstrap_interval(values, np.mean, 1) == pytest.approx(
        [values.mean() - margin, values.mean() + margin], abs=0.005
    )


def test_an_interval_follows_from_the_seed_and_not_from_the_order():
    values = [0.1, 0.9, 0.35, 0.2, 0.55, 0.72]
    assert bootstrap_interval(values, np.mean, 1) == bootstrap_interval(values[::-1], np.mean, 1)
    assert bootstrap_interval([*values, 1e6, 0.4, 0.5], np.median, 1)[1] < 1


def test_equal_values_give_a_point_and_one_value_gives_no_interval():
    assert bootstrap_interval([0.5, 0.5], np.mean, 0) == (0.5, 0.5)
    assert bootstrap_interval([0.5], np.mean, 0) is None


@pytest.mark.parametrize("statistic", [np.mean, np.median])
def test_an_interval_is_scipys_percentile_interval(statistic):
    values = np.sort(np.random.default_rng(0).exponential(size=25))
    theirs = bootstrap(
        (values,), statistic, n_resamples=10_000, method="percentile", rng=generator(3, "bootstrap")
    )
    assert bootstrap_interval(values, statistic, 3) == pytest.approx(theirs.confidence_interval)
