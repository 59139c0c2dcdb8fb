"""A task's card: what it is, and pictures of it and of a stored policy at work on it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import numpy as np
from PIL import Image

from coevo.client import Assessment, Client, Evaluation
from coevo.core.errors import InvalidArgument, NotFound, PermissionDenied
from coevo.core.policy import Population
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import evaluation_starts
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import Task
from coevo.families.catalog import family_of, simulation_of
from coevo.report import wording
from coevo.report.figures import panels
from coevo.report.figures.searches import draw_curves
from coevo.report.figures.style import new_figure, task_label, tidy
from coevo.report.figures.tasks import colour_bar
from coevo.report.figures.terrain import draw_journey, draw_profile, shown_scenes
from coevo.report.pages.charts import SIZE, new_chart, wide_picture
from coevo.report.pages.page import Card, Picture, image_of
from coevo.report.pages.reading import best_policy, champions_of
from coevo.studies.suites.curves import SHARES
from coevo.terrain.frames import frame
from coevo.terrain.scoring import record
from coevo.terrain.step import ground_of
from coevo.terrain.task import TerrainTask

MAX_EQUATIONS = 8
MAX_FILE_CHARACTERS = 8000
# Beyond so many factors in all of a task's terms, its equilibria may take long to find.
MAX_FLOW_FACTORS = 150
PATHS = 12
FRAMES = 3
_MAP_SIZE, _COURSE_HEIGHT = (SIZE[0], 3.1), 1.7

RINGS = (
    "On a ring, the angle is C₁, and B₁ runs from \N{MINUS SIGN}1 inside to 1 outside. "
    "C variables are cyclic, B variables are bounded, and A variables are the actions."
)


def has_rings(task: Task) -> bool:
    return isinstance(task, DynamicsTask) and not task.system


def stored_simulator(client: Client, task: DynamicsTask) -> Simulator:
    """A server stores a reward when it is first asked for it, and a page is to store nothing."""
    if not any(client.list_evaluations(task=task.id, limit=1)):
        # Only the server may know a custom reward, or still accept the task.
        with suppress(InvalidArgument, NotFound):
            return simulator_for(task)
    return client.simulators([task])[0]


def _readable_policy(client: Client, shown: Evaluation | None) -> Population | None:
    """A named token may read a run without reading its learners' policies."""
    try:
        return client.get_policy(shown.policy_id) if shown else None
    except PermissionDenied:
        return None


def task_card(
    client: Client, task: Task, facts: Mapping[str, str], shown: Evaluation | None, badge: str = ""
) -> Card:
    """The pictures show the policy of the evaluation `shown`, from the task's held-out starts."""
    policy = _readable_policy(client, shown)
    facts = {**facts, "policy by": shown.learner} if shown and policy else facts
    if isinstance(task, TerrainTask):
        return card(task, facts, _terrain_pictures(task, policy), badge)
    if not isinstance(task, DynamicsTask):
        return card(task, facts, [], badge)
    simulator = stored_simulator(client, task)
    pictures = [flow_picture(task), reward_picture(simulator, policy), _episode_picture(simulator, policy)]
    return card(task, facts, pictures, badge)


def assessed_card(client: Client, assessment: Assessment, title: str | None = None) -> Card:
    """A task with an assessment's curves, and the best of its champions."""
    task = client.get_task(assessment.task_id)
    shown = best_policy(champions_of(client, assessment))
    policy = _readable_policy(client, shown)
    pictures: list[Picture | None] = [curves_picture(client, assessment)]
    if isinstance(task, TerrainTask):
        pictures += _terrain_pictures(task, policy)
    elif isinstance(task, DynamicsTask):
        simulator = stored_simulator(client, task)
        pictures += reward_picture(simulator, policy), _episode_picture(simulator, policy)
    facts = {
        "learner": assessment.learner,
        "TIC": wording.percent(assessment.tic),
        "gain": "trivial task" if assessment.trivial else wording.number(assessment.gain),
        "final score": wording.number(assessment.final_score),
    }
    return card(task, facts, pictures, title=title)


def card(
    task: Task,
    facts: Mapping[str, str],
    pictures: Iterable[Picture | None],
    badge: str = "",
    title: str | None = None,
) -> Card:
    file = family_of(task).format(task)
    return Card(
        badge,
        title or task_label(task),
        task.id,
        facts,
        _equations(task) if isinstance(task, DynamicsTask) else [family_of(task).summary(task)],
        [each for each in pictures if each],
        f"# {task.id}\n{file}" if len(file) <= MAX_FILE_CHARACTERS else None,
    )


def curves_picture(client: Client, assessment: Assessment, title: str = "") -> Picture:
    """The curves of an assessment that was listed without them."""
    listed = client.list_assessments(assessment.run, task=assessment.task_id, curves=True)
    curves = np.asarray(next(each.curves for each in listed if each.id == assessment.id))
    figure, axes = new_chart(*_MAP_SIZE)
    draw_curves(axes, curves)
    if "curve" in assessment.metrics:
        tidy(axes, f"share of the budget, in {SHARES}ths", "mean return")
    caption = f"The return of each run of {assessment.learner} (n = {len(curves):,}), and their mean."
    if assessment.tic is not None:
        caption += " Red: the threshold of convergence. Grey: when it is passed, on average."
    return Picture(title, caption, image_of(figure))


def flow_picture(task: DynamicsTask) -> Picture | None:
    factors = sum(1 + len(term.factors) for rate in task.rates for term in rate)
    if task.system or task.shape.states != 2 or factors > MAX_FLOW_FACTORS:
        return None
    # Evolved tasks often have a rate that only an action moves, and then the idle flow shows little.
    actions = task.shape.actions
    idle = all(any(min(term.factors, default=actions) >= actions for term in rate) for rate in task.rates)
    figure, axes = new_chart(*_MAP_SIZE)
    panels.draw_phase_portrait(axes, task, [0.0 if idle else 1.0] * actions)
    caption = (
        f"The flow {'without action' if idle else 'under an action of 1'}, darker where faster. "
        "Equilibria are stable (blue circle), "
        "unstable (red triangle), saddles (green cross) or neither (black)."
    )
    return Picture("", caption, image_of(figure))


def reward_picture(simulator: Simulator, policy: Population | None) -> Picture | None:
    task = simulator.task
    if task.system or task.shape.states != 2:
        return None
    figure, axes = new_chart(*_MAP_SIZE)
    colour_bar(figure, panels.draw_reward(axes, simulator), axes, "reward per second")
    caption = f"The {task.reward.treatment} reward"
    if policy:
        paths = panels.episode_paths(simulator, policy, evaluation_starts(task)[:PATHS])
        panels.draw_paths(axes, task, paths)
        caption += f", and the policy's paths from {PATHS} held-out starts: from a white circle to a red dot"
    return Picture("", f"{caption}.", image_of(figure))


def _episode_picture(simulator: Simulator, policy: Population | None) -> Picture | None:
    if not policy:
        return None
    starts = evaluation_starts(simulator.task)
    returns = score(simulator, policy, starts).returns[0]
    median = np.argsort(returns)[len(returns) // 2]
    figure = new_figure(*_MAP_SIZE)
    top, bottom = figure.subplots(2, height_ratios=(3, 2))
    panels.draw_episode(top, bottom, simulator, policy, starts[median])
    legend = {str(line.get_label()): str(line.get_color()) for line in top.lines} if top.get_legend() else {}
    top.legend_ = None
    caption = (
        f"The policy's median held-out episode, with a return of {wording.number(returns[median], '.3g')}. "
        "Actions are dashed."
    )
    return Picture("", caption, image_of(figure), legend)


def _terrain_pictures(task: TerrainTask, policy: Population | None) -> Iterator[Picture]:
    seed = int(simulation_of(task).evaluation_starts(task)[0])
    if not policy:
        ground = ground_of(task, seed)
        yield wide_picture(
            "The course, with its start and finish.", _COURSE_HEIGHT, lambda axes: draw_profile(axes, ground)
        )
        return
    recording = record(task, policy, seed)
    # The first scene shows only the start.
    scenes = shown_scenes(recording, FRAMES + 1)[1:]
    caption = (
        f"The course, and the policy's path in its first held-out episode: {recording.cause}, "
        f"{recording.progress:.0%} of the distance, "
        f"with a return of {wording.number(recording.total, '.1f')}. The dots mark the frames below."
    )
    yield wide_picture(caption, _COURSE_HEIGHT, lambda axes: draw_journey(axes, recording, scenes))
    for scene in scenes:
        yield Picture("", f"At {scene.time:.1f} s.", Image.fromarray(frame(scene)))


def _equations(task: DynamicsTask) -> list[str]:
    if task.system:
        return [family_of(task).summary(task)[:MAX_FILE_CHARACTERS]]
    rates = list(zip(task.shape.state_names, task.rates, strict=True))
    lines = [wording.equation(variable, rate, task.shape) for variable, rate in rates[:MAX_EQUATIONS]]
    if len(rates) > MAX_EQUATIONS:
        lines.append(f"and {wording.counted(len(rates) - MAX_EQUATIONS, 'more equation')}")
    if task.reward.rate:
        lines.append(wording.equation("R", task.reward.rate, task.shape))
    return lines
