"""Figures of one task. Without a champion, they show 25 random policies that `seed` draws."""

from collections.abc import Iterator, Sequence

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure, FigureBase

from coevo.core.arrays import Floats
from coevo.core.policy import Population
from coevo.dynamics.equilibria.actions import LEVELS
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import checked_starts, search_starts
from coevo.dynamics.task import DynamicsTask
from coevo.report.figures import panels
from coevo.report.figures.planes import plane_for
from coevo.report.figures.style import INK, new_figure, subtitle, task_label

# A state, or None for one of the search starts.
Start = Sequence[float] | None

_WIDTH = 12.0
_ROW = 2.75


def phase_figure(task: DynamicsTask) -> Figure:
    """The flow and the equilibria at five actions."""
    figure = _map_figure(task, _WIDTH, _ROW + 0.6, "flow and equilibria")
    _phase_row(figure, task)
    return figure


def hitmap_figure(task: DynamicsTask) -> Figure:
    """Where the state goes at five actions, forward and backward in time."""
    figure = _map_figure(task, _WIDTH, 2 * _ROW + 1, "hitmaps")
    for part, backward in zip(figure.subfigures(2, squeeze=False).flat, (False, True), strict=True):
        _hitmap_row(part, task, backward)
    return figure


def reward_figure(
    simulator: Simulator, champion: Population | None = None, start: Start = None, seed: int = 0
) -> Figure:
    """The reward, with trajectories from one start and from each of the search starts."""
    task = simulator.task
    figure = _map_figure(task, 10, 5.2, f"{task.reward.treatment} reward")
    policies, (left, right) = champion or panels.random_policies(task, seed), figure.subplots(1, 2)
    panels.draw_reward(left, simulator)
    panels.draw_paths(left, task, panels.episode_paths(simulator, policies, _start(task, start)))
    subtitle(left, f"{_count(policies)} from one start")
    _reward_from_search_starts(figure, right, simulator, policies)
    return figure


def episode_figure(
    simulator: Simulator, champion: Population | None = None, start: Start = None, seed: int = 0
) -> Figure:
    """The champion's episode over time, or the best random policy's. This suits a task of any shape."""
    figure = new_figure(9, 5, f"{task_label(simulator.task)}: one episode")
    _episode(figure, simulator, champion or panels.random_policies(simulator.task, seed), start)
    return figure


def overview_figure(
    simulator: Simulator, champion: Population | None = None, start: Start = None, seed: int = 0
) -> Figure:
    """Phase portraits, hitmaps, the reward with trajectories, and an episode."""
    task = simulator.task
    figure = _map_figure(task, _WIDTH, 2 * _ROW + 4.7, f"dynamics and {task.reward.treatment} reward")
    policies = champion or panels.random_policies(task, seed)
    heights = (_ROW, _ROW + 0.3, 3.7)
    phases, hitmaps, behaviour = figure.subfigures(3, squeeze=False, height_ratios=heights).flat
    reward, episode = behaviour.subfigures(1, 2, width_ratios=(2, 3))
    _episode(episode, simulator, policies, start)
    _reward_from_search_starts(reward, reward.subplots(), simulator, policies)
    _phase_row(phases, task)
    _hitmap_row(hitmaps, task, backward=False)
    return figure


def colour_bar(figure: FigureBase, field: ScalarMappable, axes: Axes | list[Axes], label: str) -> None:
    """A slim key beside one map, or under a row of them."""
    if isinstance(axes, list):
        bar = figure.colorbar(field, ax=axes, location="bottom", shrink=0.3, aspect=40, pad=0.02, format="%g")
    else:
        bar = figure.colorbar(field, ax=axes, shrink=0.7, aspect=28, pad=0.02)
    bar.set_label(label, color=INK, fontsize=9)
    bar.ax.tick_params(labelsize=8, labelcolor=INK)
    bar.ax.minorticks_off()
    bar.ax.spines[:].set_visible(False)


def _map_figure(task: DynamicsTask, width: float, height: float, subject: str) -> Figure:
    task.need_polynomials("every picture but --kind episode")
    plane_for(task.shape)
    return new_figure(width, height, f"{task_label(task)}: {subject}")


def _action_axes(figure: FigureBase, task: DynamicsTask) -> Iterator[tuple[Axes, list[float]]]:
    """Axes for each level, which all the action variables take together."""
    for axes, level in zip(figure.subplots(1, len(LEVELS)), LEVELS, strict=True):
        subtitle(axes, f"{'A1' if task.shape.actions == 1 else 'every action'} = {level:g}")
        yield axes, [level] * task.shape.actions


def _phase_row(figure: FigureBase, task: DynamicsTask) -> None:
    for axes, action in _action_axes(figure, task):
        panels.draw_phase_portrait(axes, task, action)
    handles = panels.equilibrium_legend()
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False, fontsize=9)


def _hitmap_row(figure: FigureBase, task: DynamicsTask, backward: bool) -> None:
    row = list(_action_axes(figure, task))
    fields = [panels.draw_hitmap(axes, task, action, backward) for axes, action in row]
    label = f"visits {'backward' if backward else 'forward'} in time, relative to an even spread"
    colour_bar(figure, fields[0], [axes for axes, _ in row], label)


def _reward_from_search_starts(
    figure: FigureBase, axes: Axes, simulator: Simulator, policies: Population
) -> None:
    """The policies take the starts in turn."""
    starts = search_starts(simulator.task)
    colour_bar(figure, panels.draw_reward(axes, simulator), axes, "reward per second")
    paths = [
        panels.episode_paths(simulator, policies[index % len(policies)], start[None])[0]
        for index, start in enumerate(starts)
    ]
    panels.draw_paths(axes, simulator.task, paths)
    subtitle(axes, f"{_count(policies)} from {len(starts)} starts")


def _episode(figure: FigureBase, simulator: Simulator, policies: Population, start: Start) -> None:
    starts = _start(simulator.task, start)
    returns = score(simulator, policies, starts).mean_returns
    top, bottom = figure.subplots(2, height_ratios=(3, 2))
    panels.draw_episode(top, bottom, simulator, policies[int(returns.argmax())], starts[0])
    who = _count(policies) if len(policies) == 1 else f"The best of {_count(policies)}"
    subtitle(top, f"{who} over time, with a return of {returns.max():.3g}")


def _start(task: DynamicsTask, start: Start) -> Floats:
    """A batch of one: the given start, or else the search start that lies three quarters along."""
    if start is not None:
        return checked_starts(task, [start])
    starts = search_starts(task)
    return starts[[3 * len(starts) // 4]]


def _count(policies: Population) -> str:
    return "The champion" if len(policies) == 1 else f"{len(policies)} random policies"
