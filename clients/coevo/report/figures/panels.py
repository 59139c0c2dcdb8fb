"""The parts of a task's figures, each drawn on axes that it is given."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from coevo.core.arrays import Doubles, Floats
from coevo.core.breeding import random_population
from coevo.core.policy import DEFAULT_HIDDEN, Population
from coevo.dynamics import reference
from coevo.dynamics.equilibria import find_equilibria
from coevo.dynamics.grid import Grid
from coevo.dynamics.hitmaps import density, hitmap
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.scoring import score, trajectories
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import DynamicsTask, HitmapSettings
from coevo.dynamics.transitions import transition
from coevo.report.figures.planes import plane_for
from coevo.report.figures.streamlines import draw_streamlines
from coevo.report.figures.style import BLUE, GREEN, INK, PALETTE, RED, tidy

RANDOM_POLICIES = 25
# Shapes as well as the paper's colours, for readers who cannot tell red from green.
MARKERS = {
    "stable": (BLUE, "o"),
    "unstable": (RED, "^"),
    "saddle": (GREEN, "X"),
    "non-hyperbolic": (INK, "s"),
}

_FLOW_COLOURS = LinearSegmentedColormap.from_list("flow", ["#b9c1cc", "#566172", "#141a22"])
_FLOW_NODES = 161
_REWARD_NODES = 180
_FIELD_PIXELS = 256
_HITMAP_BLUR = 2.0
_HITMAP_RANGE = (0.01, 100.0)
_LEGEND_ENTRIES = 10


def random_policies(task: DynamicsTask, seed: int = 0) -> Population:
    """The fresh policies that a picture sets beside evolved ones."""
    layers = (task.shape.observations, *DEFAULT_HIDDEN, task.shape.actions)
    return random_population(layers, RANDOM_POLICIES, seed)


def episode_paths(simulator: Simulator, policies: Population, starts: Floats) -> list[Doubles]:
    """The states of each policy's episode from each start, up to its end."""
    paths = trajectories(simulator, policies, starts).astype(np.float64)
    lengths = score(simulator, policies, starts).lengths
    return [paths[episode][: lengths[episode]] for episode in np.ndindex(lengths.shape)]


def draw_phase_portrait(axes: Axes, task: DynamicsTask, action: Sequence[float]) -> None:
    """The flow under a fixed action, darker where it is faster, and its equilibria."""
    plane = plane_for(task.shape)
    states, outside = plane.sample(_FLOW_NODES)
    rates = reference.rates(task, states, np.broadcast_to(action, (*outside.shape, len(action))))
    velocities = np.where(outside[..., None], 0, plane.velocities(states, rates))
    draw_streamlines(axes, velocities, np.linalg.norm(rates, axis=-1), _FLOW_COLOURS)
    found = find_equilibria(task, action)
    for curve in found.curves:
        axes.plot(*plane.points(np.array(curve.states)).T, ".", color=INK, ms=3.5, clip_on=False, zorder=4)
    for point in found.points:
        axes.plot(*plane.points(np.array(point.state)), clip_on=False, zorder=5, **_marker(point.kind))
    if found.everywhere:
        axes.text(0, 0.6, "at rest everywhere", color=INK, fontsize=8, ha="center")
    plane.frame(axes)


def equilibrium_legend() -> list[Line2D]:
    """A legend's handles for the phase portraits."""
    points = [Line2D([], [], label=kind, **_marker(kind)) for kind in MARKERS]
    return [*points, Line2D([], [], color=INK, linewidth=2.5, linestyle=(0, (1, 0.5)), label="curve at rest")]


def draw_hitmap(axes: Axes, task: DynamicsTask, action: Sequence[float], backward: bool = False) -> AxesImage:
    """How often each state is visited under a fixed action, relative to an even spread."""
    counts = hitmap(task, task.reward.hitmap or HitmapSettings(), backward, action)
    visits = np.clip(density(task, counts, _HITMAP_BLUR), *_HITMAP_RANGE)
    return _draw_field(axes, task, visits, "magma", LogNorm(*_HITMAP_RANGE))


def draw_reward(axes: Axes, simulator: Simulator) -> AxesImage:
    """The reward rate over the state space, with every action at 0."""
    task = simulator.task
    states = Grid(task.shape.cyclic, (_REWARD_NODES,) * 2).states().astype(np.float64)
    idle = np.zeros((_REWARD_NODES, task.shape.actions))
    rates = np.array([reference.reward_rate(task, simulator.reward, row, idle) for row in states])
    return _draw_field(axes, task, rates, "viridis", Normalize())


def draw_paths(axes: Axes, task: DynamicsTask, paths: Sequence[Doubles], colour: str = "white") -> None:
    """Trajectories, each from a circle at its start to a dot at its end."""
    plane = plane_for(task.shape)
    lines = [plane.line(path) for path in paths]
    # The longer the paths, the thinner, so that they do not paint over the map.
    length = sum(np.nansum(np.linalg.norm(np.diff(line, axis=0), axis=1)) for line in lines)
    width = float(np.clip(6 / math.sqrt(1 + length), 0.3, 1.6))
    # A faint edge keeps white lines in sight over the brightest rewards.
    edge = [withStroke(linewidth=2 * width, foreground=INK, alpha=0.25)] if colour == "white" else []
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, path_effects=edge, zorder=4))
    starts, ends = (np.array([line[index] for line in lines]).T for index in (0, -1))
    marks: dict[str, Any] = {"mew": 0.6, "clip_on": False, "zorder": 5}
    axes.plot(*ends, "o", ms=3.5, mfc=RED, mec="white", **marks)
    axes.plot(
        *starts, "o", ms=7 if len(np.unique(starts.T, axis=0)) == 1 else 4, mfc="white", mec=INK, **marks
    )


def draw_episode(top: Axes, bottom: Axes, simulator: Simulator, policy: Population, start: Floats) -> None:
    """One episode over time: the state and the actions above, and the reward rate below."""
    task, shape = simulator.task, simulator.task.shape
    [path] = episode_paths(simulator, policy, start[None])
    actions = policy.act(reference.observe(task, path))[0].astype(np.float64)
    rewards = transition(simulator, path, actions)[1] / task.dt if len(path) else np.empty(0)
    time = task.dt * np.arange(len(path))
    top.set_prop_cycle(color=PALETTE)
    for variable, (name, values) in enumerate(zip(task.state_names, path.T, strict=True)):
        if variable < shape.cyclic:
            turns = (values + math.pi) % math.tau / math.pi - 1
            wraps = np.flatnonzero(np.abs(np.diff(turns)) > 1) + 1
            top.plot(np.insert(time, wraps, np.nan), np.insert(turns, wraps, np.nan), label=f"{name} / π")
        elif task.system:
            # Each in its own units would flatten the others.
            size = float(f"{np.abs(values).max(initial=0):.2g}") or 1
            top.plot(time, values / size, label=f"{name} / {size:g}")
        else:
            top.plot(time, values, label=name)
    names = (
        [f"{each.name}, {each.range[0]:g} to {each.range[1]:g}" for each in task.system.actions]
        if task.system
        else shape.factor_names
    )
    for name, values in zip(names, actions.T, strict=False):
        top.plot(time, values, "--", linewidth=1.2, label=name)
    if len(top.lines) <= _LEGEND_ENTRIES:
        top.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
    top.set(ylim=(-1.08, 1.08), xlim=(0, task.dt * task.steps), yticks=[-1, 0, 1])
    bottom.sharex(top)
    bottom.plot(time, rewards, color=INK)
    bottom.fill_between(time, rewards, color=INK, alpha=0.08, linewidth=0)
    tidy(top, y="state and action")
    tidy(bottom, "seconds", "reward per second")
    top.tick_params(labelbottom=False)


def _marker(kind: str) -> dict[str, Any]:
    colour, marker = MARKERS[kind]
    size = 7 if marker == "s" else 9
    return {"linestyle": "", "marker": marker, "ms": size, "mfc": colour, "mec": "white", "mew": 0.8}


def _draw_field(axes: Axes, task: DynamicsTask, values: Doubles, colours: str, norm: Normalize) -> AxesImage:
    """Values at the nodes of a `Grid`, as an image: a shaded mesh takes ten times as long to draw."""
    plane = plane_for(task.shape)
    states, _ = plane.sample(_FIELD_PIXELS)
    idle = np.zeros((*states.shape[:-1], task.shape.actions))
    # A table of rewards is interpolated as any field must be, also around a cyclic axis.
    pixels = reference.reward_rate(task, ResolvedReward(table=values.astype(np.float32)), states, idle)
    # Rounded, or a flat field would show the interpolation's rounding in every colour.
    image = axes.imshow(
        pixels.astype(np.float32),
        colours,
        norm,
        interpolation="bilinear",
        origin="lower",
        extent=(-1, 1, -1, 1),
        zorder=1,
    )
    image.set_clip_path(plane.outline(), axes.transData)
    plane.frame(axes)
    return image
