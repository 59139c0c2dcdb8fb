"""Watching a stored policy's episode. The browser asks for each frame as it is due."""

import io
from functools import lru_cache

from flask import Response, url_for

from coevo.client import Client
from coevo.core.errors import InvalidArgument
from coevo.dashboard.views import counted_argument, drawing, render, same_page
from coevo.dynamics.task import DynamicsTask
from coevo.families.base import Task
from coevo.families.catalog import simulation_of
from coevo.report.figures.style import task_label
from coevo.report.pages.films import Film, dynamics_film, terrain_film
from coevo.report.pages.gallery import stored_simulator
from coevo.report.pages.page import Link, Page
from coevo.terrain.task import TerrainTask

KEPT_FILMS = 4
# Within these bounds, an episode plays in its own time.
SHORTEST_SECONDS, LONGEST_SECONDS = 2, 60


class Episodes:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._task = lru_cache(KEPT_FILMS)(client.get_task)
        self._film = lru_cache(KEPT_FILMS)(self._make_film)

    def page(self, task_id: str, policy_id: str) -> str:
        task = self._task(task_id)
        start, starts = _start(task)
        links = [
            Link("Next start", same_page(start=start % starts + 1)),
            Link("The task", url_for("task", task_id=task_id)),
        ]
        page = Page(f"An episode from held-out start {start} of {starts}.")
        later = url_for("film", task_id=task_id, policy_id=policy_id, start=start)
        return render("view.html", task_label(task), page, links=links, later=later)

    def player(self, task_id: str, policy_id: str) -> str:
        start, _ = _start(task := self._task(task_id))
        film = self._film(task, policy_id, start)
        frames = url_for("frame", task_id=task_id, policy_id=policy_id, start=start)
        playing = min(max(film.seconds, SHORTEST_SECONDS), LONGEST_SECONDS)
        return render("film.html", task_label(task), Page(""), film=film, frames=frames, playing=playing)

    def frame(self, task_id: str, policy_id: str) -> Response:
        start, _ = _start(task := self._task(task_id))
        film = self._film(task, policy_id, start)
        film.frame(counted_argument("frame", film.frames) - 1).save(
            buffer := io.BytesIO(), "JPEG", quality=88
        )
        return Response(buffer.getvalue(), mimetype="image/jpeg")

    def _make_film(self, task: Task, policy_id: str, start: int) -> Film:
        policy, chosen = (
            self._client.get_policy(policy_id),
            simulation_of(task).evaluation_starts(task)[start - 1],
        )
        if isinstance(task, TerrainTask):
            return terrain_film(task, policy, int(chosen))
        if not isinstance(task, DynamicsTask):
            raise InvalidArgument(f"a {task.family} task has no episode to show")
        with drawing:
            return dynamics_film(stored_simulator(self._client, task), policy, chosen)


def _start(task: Task) -> tuple[int, int]:
    """The number of the held-out start that is asked for, and how many the task has."""
    starts = len(simulation_of(task).evaluation_starts(task))
    return counted_argument("start", starts), starts
