import pytest

from coevo.terrain.episodes import TerrainBatch


@pytest.fixture
def batch_of():
    """Makes a batch that draws from `tasks`, and can also load `others`."""

    def make(*tasks, slots=1, others=(), **options):
        known = {task.id: task for task in (*tasks, *others)}
        return TerrainBatch(
            lambda ids: [known[id] for id in ids], [task.id for task in tasks], slots, **options
        )

    return make
