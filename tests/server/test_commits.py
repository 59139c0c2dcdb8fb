import threading
from contextlib import closing

import pytest

from coevo.core.errors import Exhausted
from coevo.server.commits import Committer


def commit_behind_another(write, items):
    """The items' futures, and each write. They arrive while an earlier commit is under way."""
    writing, release, writes = threading.Event(), threading.Event(), []

    def held(taken):
        writing.set()
        release.wait()
        writes.append(taken)
        return write(taken)

    with closing(Committer(held)) as committer:
        committer.submit(1)
        writing.wait()
        futures = [committer.submit(item) for item in items]
        assert not futures[0].cancel()
        release.set()
    return futures, writes[1:]


def inverses(items):
    return [1 / item for item in items]


def test_what_arrives_during_a_commit_shares_the_next():
    futures, writes = commit_behind_another(inverses, [2, 4])
    assert ([each.result() for each in futures], writes) == ([0.5, 0.25], [[2, 4]])


def test_a_faulty_item_fails_alone():
    (before, faulty, after), _ = commit_behind_another(inverses, [2, 0, 4])
    assert (before.result(), after.result()) == (0.5, 0.25)
    with pytest.raises(ZeroDivisionError):
        faulty.result()


def test_a_full_disk_fails_every_item_at_once():
    def full(items):
        raise Exhausted("full")

    futures, writes = commit_behind_another(full, [2, 4])
    assert ([type(each.exception()) for each in futures], writes) == ([Exhausted] * 2, [[2, 4]])
