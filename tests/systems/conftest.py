import pytest

from coevo.dynamics.taskfile import parse_task


@pytest.fixture
def system():
    """A task with the state variables x and y, the action u and the parameter k."""

    def make(x="y", y="u", rate="0", more="", top="dt = 1", states="x = { start = [-1, 1] }\ny = {}"):
        return parse_task(
            f"{top}\n[state]\n{states}\n[actions]\nu = {{ range = [-2, 6] }}\n[parameters]\nk = 3\n"
            f'[dynamics]\nx = "{x}"\ny = "{y}"\n[reward]\nrate = "{rate}"\n{more}'
        )

    return make
