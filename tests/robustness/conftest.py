"""Seeded fuzzing under caps. COEVO_FUZZ=50 tries fifty times as many inputs, and `pytest -s` counts them."""

import os
import random
import resource
import signal
from collections import Counter
from contextlib import contextmanager

import psutil
import pytest

from coevo.core.errors import CoevoError

SCALE = int(os.environ.get("COEVO_FUZZ", 1))
SPARE_BYTES = 2**30
# Of processor time, for one input. Far above any need: it only turns a hang into a failure.
CAP_SECONDS = 20
LONGEST_MESSAGE = 1000


@pytest.fixture
def dice():
    return random.Random(SCALE)


@pytest.fixture
def scale():
    return SCALE


@pytest.fixture
def outcomes(request):
    counts = Counter()
    yield counts
    print(f"\n{request.node.name}: {counts.total():,} inputs, {dict(counts)}")


@contextmanager
def capped():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    handler = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("an input passed the cap on time"))
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + SPARE_BYTES, limits[1]))
    signal.setitimer(signal.ITIMER_VIRTUAL, CAP_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        resource.setrlimit(resource.RLIMIT_AS, limits)
        signal.signal(signal.SIGVTALRM, handler)


@pytest.fixture
def attempt(outcomes):
    """Give what `read` makes of a text, or None if it refuses it with a short message. All else fails."""

    def run(read, text):
        try:
            with capped():
                result = read(text)
        except CoevoError as error:
            result, message = None, str(error)
        except Exception as error:
            error.add_note(f"The input began {text[:500]!r}")
            raise
        assert result is not None or len(message) < LONGEST_MESSAGE, text[:500]
        outcomes["refused" if result is None else "read"] += 1
        return result

    return run
