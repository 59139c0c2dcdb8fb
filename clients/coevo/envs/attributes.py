"""The attributes that every kind of environment has."""

from copy import copy

from gymnasium.envs.registration import EnvSpec

from coevo.envs.source import Source, Tasks


class SourceAttributes:
    _source: Source
    _spec: EnvSpec | None = None

    @property
    def task(self) -> Tasks | None:
        """What episodes draw from, or None under a run's curriculum. Setting it leaves running ones alone."""
        return self._source.tasks

    @task.setter
    def task(self, tasks: Tasks) -> None:
        self._source.use(tasks)
        self.spec = self._spec

    @property
    def spec(self) -> EnvSpec | None:
        """Gymnasium's specification, with the length of episodes: the registry cannot know a task's."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = copy(spec)
        if self._spec:
            self._spec.max_episode_steps = self._source.episode_steps
