import sqlite3
from contextlib import ExitStack, closing

import numpy as np
import pytest
from serving import METHODS, plain_channel

from coevo.client import Credentials, connect
from coevo.core.policy import Population, parameter_count
from coevo.dynamics.sampling import Distribution


@pytest.fixture
def policies():
    layers = (3, 6, 1)
    return Population(layers, np.random.default_rng(0).normal(size=(3, parameter_count(layers))))


@pytest.fixture
def tasks(client):
    """Four stored tasks."""
    sampled = [Distribution().sample(1, index) for index in range(4)]
    client.create_tasks(sampled)
    return sampled


@pytest.fixture
def member(client, address):
    """Gives a name a token, and a client that brings it."""
    with ExitStack() as stack:

        def join(name, role="learner"):
            return stack.enter_context(connect(address, Credentials(client.create_token(name, role))))

        yield join


@pytest.fixture
def dump(db):
    """Every row of some tables, or of all."""

    def read(*names):
        with closing(sqlite3.connect(db)) as connection:
            tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
            names = names or [name for (name,) in tables]
            return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for name in names}

    return read


@pytest.fixture
def channel(address):
    """A plain gRPC channel, with gRPC's default limits."""
    with plain_channel(address) as opened:
        yield opened


@pytest.fixture
def raw(channel):
    """Call a method with the fields of its message, as a client in another language would."""

    def call(method, /, **fields):
        called = METHODS[method]
        request = called.request(**fields).SerializeToString()
        return called.response.FromString(channel.unary_unary(called.path)(request))

    return call
