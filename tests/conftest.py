"""A real server on loopback, over a new database file, and a client of it."""

import pytest

from coevo.client import connect
from coevo.core import pool
from coevo.server import serve


@pytest.fixture(scope="session", autouse=True)
def _tokens_stay_out_of_the_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def db(tmp_path):
    return tmp_path / "coevo.db"


@pytest.fixture
def address(db):
    with serve(db) as listening:
        yield listening


@pytest.fixture
def client(address):
    with connect(address) as connected:
        yield connected


@pytest.fixture
def threads():
    """Sets the thread limit for one test."""
    before = pool.threads()
    yield pool.set_threads
    pool.set_threads(before)
