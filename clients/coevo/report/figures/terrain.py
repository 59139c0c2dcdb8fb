"""Pictures of terrain: a course's profile, and an episode as a strip of frames or a GIF."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from coevo.core.arrays import Floats
from coevo.core.errors import check_count
from coevo.report.figures.style import BLUE, GREEN, RED, new_figure, subtitle, task_label, tidy
from coevo.report.files import prepare_path, write_file
from coevo.terrain.course import RUN_OUT, START
from coevo.terrain.frames import frame
from coevo.terrain.scene import Recording, Scene
from coevo.terrain.state import DT
from coevo.terrain.step import ground_of
from coevo.terrain.task import TerrainTask

MAX_GIF_FRAMES = 500
_COLUMNS = 3


def course_figure(task: TerrainTask, seed: int = 0) -> Figure:
    """The ground of the episode with this seed."""
    figure = new_figure(12, 2.6, task_label(task))
    draw_profile(figure.subplots(), ground_of(task, seed))
    return figure


def strip_figure(task: TerrainTask, recording: Recording, frames: int = 6) -> Figure:
    """Evenly spaced frames of an episode, above its path along the whole course."""
    check_count("the number of frames", frames, 1, 60)
    rows = -(-frames // _COLUMNS)
    outcome = f"{recording.cause}, {recording.progress:.0%} of the distance, return {recording.total:.1f}"
    figure = new_figure(12, 2.25 * rows + 2.5, f"{task_label(task)}: {outcome}")
    grid = figure.add_gridspec(rows + 1, _COLUMNS)
    shown = shown_scenes(recording, frames)
    for place, scene in enumerate(shown):
        axes = figure.add_subplot(grid[divmod(place, _COLUMNS)])
        axes.imshow(frame(scene))
        axes.set_axis_off()
        subtitle(axes, f"{scene.time:.1f} s")
    draw_journey(figure.add_subplot(grid[rows, :]), recording, shown)
    return figure


def shown_scenes(recording: Recording, count: int) -> list[Scene]:
    """Evenly spaced scenes, up to the last."""
    scenes = recording.scenes
    return [scenes[round(place)] for place in np.linspace(len(scenes) - 1, 0, count)[::-1]]


def draw_journey(axes: Axes, recording: Recording, marked: Sequence[Scene]) -> None:
    """An episode's path along its course, with a dot at each marked scene."""
    draw_profile(axes, recording.scenes[0].ground)
    axes.plot(*np.array([scene.poses[0, :2] for scene in recording.scenes]).T, color=BLUE, linewidth=1)
    axes.plot(*np.array([scene.poses[0, :2] for scene in marked]).T, "o", color=BLUE, markersize=4)


def save_gif(recording: Recording, path: Path, width: int = 480) -> None:
    """Write an episode in real time. A long one skips steps, so as to stay within MAX_GIF_FRAMES."""
    prepare_path(path, "moving picture", (".gif",))
    stride = max(2, -(-len(recording.scenes) // MAX_GIF_FRAMES))
    scenes = recording.scenes[::-stride][::-1]
    images = [Image.fromarray(frame(scene, width, width // 2)) for scene in scenes]
    # One palette for all frames keeps the colours from flickering.
    palette = images[-1].quantize(128)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=round(1000 * DT * stride), loop=0)
    write_file(path, buffer.getvalue())


def draw_profile(axes: Axes, ground: Floats) -> None:
    """The ground, with the start and the finish."""
    across, up = ground.T
    axes.fill_between(across, up, up.min() - 1, color=GREEN, alpha=0.25, linewidth=0)
    axes.plot(across, up, color=GREEN, linewidth=1)
    for mark in (START, across[-1] - RUN_OUT):
        axes.axvline(mark, color=RED, linewidth=0.8, linestyle=":")
    axes.update_datalim([(0, up.max() + 3)])
    axes.margins(0, 0.03)
    tidy(axes, "metres", "metres")
