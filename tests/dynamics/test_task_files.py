from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coevo.core.errors import InvalidArgument
from coevo.dynamics.builtin import PENDULUM, TASK15
from coevo.dynamics.equations import parse_equation
from coevo.dynamics.polynomial import Shape, Term
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import TREATMENTS, DynamicsTask, Reward
from coevo.dynamics.taskfile import format_task, parse_task
from coevo.families.catalog import read_task

FILE = """
[dynamics]
C1 = "8*B1"
B1 = "0.75*A1 - 1.875*cos(C1)"
[reward]
rate = "sin(C1) - sin(C1)*B1^2"
"""


def test_the_builtin_tasks_are_the_papers():
    assert PENDULUM.rates == ((Term(8, (3,)),), (Term(0.75, (0,)), Term(-1.875, (2,))))
    assert PENDULUM.reward.rate == (Term(1, (1,)), Term(-1, (1, 3, 3)))
    assert TASK15.rates == (
        (Term(-0.46, (0, 0, 2)), Term(1.46, (0, 2, 3)), Term(1.43, (2, 3, 3)), Term(0.9, (3, 3))),
        (Term(-0.05, (0, 2)), Term(-0.28, (0, 3)), Term(-0.91, (1,))),
    )


def test_ids_stay_as_they_were_stored():
    assert (PENDULUM.id, TASK15.id) == (
        "07d6126694dc2726e149d4a2119bcaaf",
        "656cf967438c1d838d8ed9bb908882d6",
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.75*A1 - 1.875*cos(C1)", "-(15*COS( c1 ) - a1*6)/8"),
        ("0.75*A1", "0.5*A1 + 0*B1 + A1/4"),
        ("B1^2", "B1**2"),
        ("B1^2", "B1\u00b2"),
        (" - ", " \u2212 "),
        ("8*B1", "2^3*B1 + 0.1 + 0.2 - 0.3"),
        ("8*B1", "8000e-3 * B1"),
        ("[dynamics]\nC1", 'Name = "other"\nDT = 0.05\nactions = 1\nintegrator = "Euler"\n[Dynamics]\nc1'),
        ("\n", "\r\n"),
    ],
)
def test_spelling_does_not_change_the_id(old, new, tmp_path):
    (tmp_path / "task.toml").write_bytes(FILE.replace(old, new).encode("utf-8-sig"))
    assert read_task(tmp_path / "task.toml").id == PENDULUM.id


@pytest.mark.parametrize(
    "change",
    [{"dt": 0.1}, {"steps": 100}, {"integrator": "semi-implicit"}, {"viability": 0}, {"reward": Reward()}],
)
def test_every_setting_is_part_of_the_id(change):
    assert replace(PENDULUM, **change).id != PENDULUM.id


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("8*B1", "8*B2", "unknown variable 'B2'"),
        ("8*B1", "8*C1", r"only as sin\(C1\)"),
        ("8*B1", "8 B1", "operator stands between"),
        ("8*B1", "0,5*B1", "decimals with a point"),
        ("8*B1", "tan(C1)", "not allowed"),
        ("8*B1", "sin(2*C1)", "not allowed"),
        ("8*B1", "1/B1", "divisor must be a number"),
        ("8*B1", "B1/0", "divides by zero"),
        ("8*B1", "B1^0.5", "whole number"),
        ("8*B1", "nan*B1", "unknown variable 'nan'"),
        ("8*B1", "1e400*B1", "finite"),
        ("8*B1", "1e999999999", "ordinary size"),
        ("8*B1", "((9^32)^32)^32", "too large"),
        ("8*B1", "(1+A1+B1+sin(C1)+cos(C1))^32", "terms"),
        ("8*B1", "(" * 500 + "B1" + ")" * 500, "brackets"),
        ("8*B1", "-" * 50_000 + "B1", "nested"),
        ("8*B1", "__import__('os').getcwd()", "no meaning"),
        ("8*B1", "", "cannot read"),
        ('"8*B1"', "8*B1", "straight quotes"),
        ("[dynamics]", "stepz = 3\n[dynamics]", "did you mean 'steps'"),
        ("[dynamics]", "dt = nan\n[dynamics]", "dt must be"),
        ("[dynamics]", "steps = 2.5\n[dynamics]", "whole number"),
        ("[dynamics]", 'viability = "C1"\n[dynamics]', "viability"),
        ("[reward]", "dt = 0.1\n[reward]", "belongs at the top"),
        ("[reward]", 'B3 = "1"\n[reward]', "no equation for B2"),
        ("[reward]", 'b1 = "1"\n[reward]', "twice"),
        ("[reward]", '[reward]\ntreatment = "uniform"', "either"),
        ("rate =", "rates =", "did you mean 'rate'"),
        (
            'rate = "sin(C1) - sin(C1)*B1^2"',
            'treatment = "empiric-stable"',
            "did you mean 'empirical-stable'",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_refused_with_its_cause(old, new, message):
    with pytest.raises(InvalidArgument, match=message):
        parse_task(FILE.replace(old, new))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.builds(Shape, st.integers(0, 3), st.integers(1, 3), st.integers(1, 3)),
    st.sampled_from([*TREATMENTS, "polynomial"]),
    st.booleans(),
    st.integers(0, 10**6),
    st.text(max_size=20),
)
def test_every_task_survives_a_file_and_its_definition(shape, treatment, viability, seed, name):
    task = replace(Distribution(shape, 6, 5, treatment, viability=viability).sample(seed), name=name)
    loaded = parse_task(format_task(task))
    assert (loaded.id, loaded.name) == (task.id, name)
    assert DynamicsTask.from_definition(task.definition) == task


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"+-*/^().,e019 ", "A1", "B1", "C1", "sin(", "cos(C1)", "j", " if "]), max_size=12
    )
)
def test_any_text_gives_a_polynomial_or_a_clear_error(pieces):
    try:
        result = parse_equation("".join(pieces), Shape())
    except InvalidArgument as error:
        result = str(error)
    assert result[:11] == "cannot read" or all(term.coefficient for term in result)


def test_the_longest_allowed_equation_is_read():
    task = Distribution(Shape(4, 8, 4), terms=1000, degree=8).sample(0)
    assert parse_task(format_task(task)) == task


def test_sampling_follows_the_distribution():
    terms = [Distribution(terms=1).sample(3, index).rates[0][0] for index in range(1500)]
    assert np.std([term.coefficient for term in terms]) == pytest.approx(1, abs=0.06)
    shares = np.bincount([factor for term in terms for factor in term.factors]) / (3 * len(terms))
    assert shares == pytest.approx([0.2] * 4, abs=0.02)
    assert Distribution().sample(3, 7).rates == Distribution(treatment="polynomial").sample(3, 7).rates


@pytest.mark.parametrize(
    "term", [Term(1.0, (5,)), Term(1.0, (-1,)), Term(float("nan"), (0,)), Term(1.0, (0.5,))]
)
def test_a_bad_genome_is_refused_when_the_task_is_made(term):
    with pytest.raises(InvalidArgument, match=r"factor index|finite"):
        DynamicsTask(Shape(), ((term,), ()))
