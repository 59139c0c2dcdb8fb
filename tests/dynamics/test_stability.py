import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.dynamics import taskfile
from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.builtin import PENDULUM, TASK15
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.stability import is_stable
from coevo.dynamics.task import INTEGRATORS, DynamicsTask
from coevo.dynamics.transitions import transition
from coevo.families import catalog
from coevo.studies.suites.scoring import load_suite

SEMI_IMPLICIT = 'integrator = "semi-implicit"'


def text(dynamics, top=""):
    equations = "".join('{} = "{}"\n'.format(*each.split(" = ")) for each in dynamics.split("; "))
    return f'{top}\n[dynamics]\n{equations}[reward]\nrate = "1 - B1^2"'


def unchecked(dynamics, top=""):
    return taskfile.task_from_table(tomllib.loads(text(dynamics, top)))


def named_dt(refusal):
    return float(re.search(r"dt = ([0-9.e-]+)", str(refusal.value))[1])


@pytest.mark.parametrize(
    ("dynamics", "top"),
    [
        ("B1 = A1 - 50*B1", ""),
        ("B1 = A1 - 40*B1", ""),
        ("B1 = A1 - 5000*B1", ""),
        ("B1 = A1 - 50*B1^3", ""),
        ("B1 = A1 + 60*B1 - 60*B1^3", ""),
        ("B1 = -50*A1^2*B1", ""),
        ("B1 = A1 - 50*B1*B2^2; B2 = A1", ""),
        ("B1 = A1 + 25*(B2 - B1); B2 = 25*(B1 - B2)", ""),
        ("B1 = A1 - 50*B1; B2 = 50*B2", ""),
        ("C1 = A1 - 50*sin(C1); B1 = cos(C1)", ""),
        ("B1 = 30*B2; B2 = A1 - 30*B1", ""),
        ("B1 = B2; B2 = A1 - 400*B1 - 4*B2", ""),
        ("C1 = 20*B1; B1 = A1 - 20*sin(C1)", ""),
        ("C1 = 50*B1; B1 = A1 - 50*sin(C1)", SEMI_IMPLICIT),
        ("C1 = 8*B1; B1 = A1 - 50*B1", SEMI_IMPLICIT),
        ("B1 = A1; B2 = -50*B2", 'viability = "B2"'),
    ],
)
def test_an_unstable_step_is_refused_with_a_dt_that_works(dynamics, top):
    with pytest.raises(InvalidArgument, match="unstable") as refusal:
        catalog.parse_task(text(dynamics, top))
    assert catalog.parse_task(text(dynamics, f"dt = {named_dt(refusal)}\n{top}")).dt < 0.05


def test_the_named_dt_follows_the_exact_solution_and_the_named_steps_keep_the_duration():
    with pytest.raises(InvalidArgument, match=r"dt = 0\.01, and steps = 1000") as refusal:
        taskfile.parse_task(text("B1 = A1 - 50*B1"))
    simulator = simulator_for(taskfile.parse_task(text("B1 = A1 - 50*B1", f"dt = {named_dt(refusal)}")))
    states, _ = transition(simulator, [[1], [-1]], [[1], [1]], steps=20)
    np.testing.assert_allclose(states, 1 / 50, atol=1e-5)


def test_a_task_too_fast_for_any_dt_is_told_so():
    with pytest.raises(InvalidArgument, match="no dt is short enough"):
        catalog.parse_task(text("B1 = A1 - 1e9*B1"))


@pytest.mark.parametrize(
    ("dynamics", "top"),
    [
        ("B1 = A1 - 30*B1", ""),
        ("B1 = A1 + 50*B1", ""),
        ("B1 = 100*A1", ""),
        # These two are stiff only where episodes do not stay, or where a wall holds them.
        ("B1 = A1 - 15*B1^3", ""),
        ("B1 = 100 - 50*B1", ""),
        ("C1 = 20*B1; B1 = A1 - 20*sin(C1)", SEMI_IMPLICIT),
    ],
)
def test_fast_equations_are_accepted_where_the_step_is_stable(dynamics, top):
    assert is_stable(unchecked(dynamics, top))


def test_ordinary_tasks_are_stable():
    sampled = [Distribution(dt=0.1).sample(0, index) for index in range(50)]
    worked = [replace(task, dt=0.1, integrator=each) for task in (PENDULUM, TASK15) for each in INTEGRATORS]
    assert all(map(is_stable, [*sampled, *worked, *(each.task for each in load_suite())]))


def test_a_task_built_in_python_is_refused_unless_it_was_stored():
    task = unchecked("B1 = A1 - 50*B1")
    with pytest.raises(InvalidArgument, match="unstable"):
        simulator_for(task)
    stored = DynamicsTask.from_definition(task.definition)
    assert (stored, stored.id) == (task, task.id)
    assert compute_baselines(simulator_for(stored)).trivial
    assert taskfile.parse_task(taskfile.format_task(stored)) == task
    assert "admitted" not in taskfile.format_task(Distribution().sample(0))


def test_a_generated_task_with_an_unstable_step_has_no_score():
    tasks = [Distribution(dt=0.5, steps=20).sample(0, index) for index in range(20)]
    baselines = [compute_baselines(simulator_for(task)) for task in tasks]
    unstable = [each for task, each in zip(tasks, baselines, strict=True) if not is_stable(task)]
    assert unstable
    assert all(each.search.trivial and each.evaluation.trivial for each in unstable)
    assert not all(each.trivial for each in baselines)
