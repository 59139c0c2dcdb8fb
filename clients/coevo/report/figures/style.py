"""The look that all figures share. Nothing here changes matplotlib's global settings."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from coevo.families.base import Task

INK = "#22262b"
MUTED = "#6b7280"
BLUE = "#2563c9"
RED = "#d92b2b"
GREEN = "#1a9a4a"
ORANGE = "#e08214"
PALETTE = (BLUE, GREEN, ORANGE, "#8e44ad", "#17a2b8", RED, "#8c564b", "#d667ad")

_NAME_LENGTH = 60


def new_figure(width: float, height: float, title: str = "") -> Figure:
    """An empty figure of a size in inches. The title is plain text, so it may hold a user's words."""
    figure = Figure(
        (width, height), layout=ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.07), facecolor="white"
    )
    if title:
        figure.suptitle(title, color=INK, fontsize=13, fontweight="bold", parse_math=False, usetex=False)
    return figure


def task_label(task: Task) -> str:
    """A task's name on one short line, or the start of its id."""
    name = "".join(each if each.isprintable() else " " for each in task.name).strip()
    return shortened(name, _NAME_LENGTH) or f"task {task.id[:10]}"


def shortened(name: str, length: int) -> str:
    return f"{name[:length]}\N{HORIZONTAL ELLIPSIS}" if len(name) > length else name


def tidy(axes: Axes, x: str = "", y: str = "") -> None:
    """Label a chart, and quieten its frame."""
    axes.set_xlabel(x, color=INK, fontsize=9)
    axes.set_ylabel(y, color=INK, fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(color=MUTED, labelcolor=INK, labelsize=8)


def subtitle(axes: Axes, text: str) -> None:
    axes.set_title(text, color=INK, fontsize=10, parse_math=False)
