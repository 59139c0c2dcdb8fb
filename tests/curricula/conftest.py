import pytest

import coevo


@pytest.fixture
def space():
    sides = {name: {"low": 0, "high": 1, "easy": 0} for name in "xy"}
    return {"parameters": sides, "score": {"low": 0, "high": 1}}


@pytest.fixture
def curriculum(space, address):
    with coevo.curriculum(space, "run", server=address) as opened:
        yield opened
