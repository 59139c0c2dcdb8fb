"""An episode as moving pictures. A frame is drawn only when it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from coevo.core.arrays import Doubles, Floats
from coevo.core.policy import Population
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.report import wording
from coevo.report.figures import panels
from coevo.report.figures.planes import plane_for
from coevo.report.figures.style import INK, RED, new_figure
from coevo.report.figures.tasks import colour_bar
from coevo.report.pages.page import image_of
from coevo.terrain.frames import frame
from coevo.terrain.scoring import record
from coevo.terrain.task import TerrainTask

_SIZE, _TERRAIN_PIXELS = (9.0, 3.6), (840, 420)
# The states that trail the present one, and its radius in pixels.
_TRAIL, _RADIUS = 20, 11


@dataclass(frozen=True)
class Film:
    """`frame` takes a number below `frames`. `seconds` is the episode's own length."""

    frames: int
    seconds: float
    caption: str
    frame: Callable[[int], Image.Image]


def terrain_film(task: TerrainTask, policy: Population, seed: int) -> Film:
    recording = record(task, policy, seed)
    scenes = recording.scenes
    caption = (
        f"The end: {recording.cause}, {recording.progress:.0%} of the distance, "
        f"with a return of {wording.number(recording.total, '.1f')}."
    )
    return Film(
        len(scenes), scenes[-1].time, caption, lambda at: Image.fromarray(frame(scenes[at], *_TERRAIN_PIXELS))
    )


def dynamics_film(simulator: Simulator, policy: Population, start: Floats) -> Film:
    """A line that moves along the episode's chart, and a dot on the map of rewards if the task has one."""
    task, figure = simulator.task, new_figure(*_SIZE)
    [path] = panels.episode_paths(simulator, policy, start[None])
    mapped = not task.system and task.shape.states == 2 and len(path) > 0
    layout = [["map", "top"], ["map", "bottom"]] if mapped else [["top"], ["bottom"]]
    axes = figure.subplot_mosaic(layout, height_ratios=(3, 2))  # type: ignore[arg-type]
    panels.draw_episode(axes["top"], axes["bottom"], simulator, policy, start)
    if mapped:
        colour_bar(figure, panels.draw_reward(axes["map"], simulator), axes["map"], "reward per second")
    still = image_of(figure)

    def pixels(name: str, points: Doubles) -> Doubles:
        return np.asarray(axes[name].transData.transform(points) * (1, -1) + (0, still.height))

    times = task.dt * np.arange(max(1, len(path)))
    cursors = pixels("top", np.column_stack([times, np.ones_like(times)]))
    floor = still.height - axes["bottom"].bbox.y0
    dots = pixels("map", plane_for(task.shape).points(path)) if mapped else np.empty((0, 2))

    def draw(at: int) -> Image.Image:
        pen, (x, y) = ImageDraw.Draw(image := still.copy()), cursors[at]
        pen.line([x, y, x, floor], RED, 3)
        for dot in dots[max(0, at - _TRAIL) : at]:
            pen.circle(dot.tolist(), _RADIUS / 2.5, "white", INK)
        for dot in dots[at : at + 1]:
            pen.circle(dot.tolist(), _RADIUS, RED, "white", 3)
        return image

    total = score(simulator, policy, start[None]).returns[0, 0]
    caption = f"The return is {wording.number(total, '.3g')}. Actions are dashed."
    return Film(len(times), float(times[-1]), caption + " The red dot is the state." * mapped, draw)
