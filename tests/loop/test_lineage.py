"""A long curriculum records a part of its genomes, and their lineage stays true."""

from collections import Counter

import pytest

from coevo.client import MemberReport
from coevo.loop import Evolution
from coevo.loop.lineage import Lineage
from coevo.loop.settings import RunSettings


def thin(lineage, parents, kept):
    members = [
        MemberReport(key=key, task_id="", parent_keys=own, status="kept", fitness=0)
        for key, own in parents.items()
    ]
    return {each.key: list(each.parent_keys) for each in lineage.thin(members, kept)}


def test_a_parent_that_is_left_out_gives_way_to_its_nearest_recorded_ancestor():
    first, second = Lineage(), Lineage()
    assert thin(first, {1: [], 2: [], 3: [1], 4: [3], 5: [4, 2]}, {1, 5}) == {1: [], 5: [1]}
    second.restore(first.save())

    # A genome that is recorded late changes no parents that were recorded before.
    assert thin(second, {4: [3], 5: [4, 2], 6: [4, 5]}, {4, 5, 6}) == {4: [1], 5: [1], 6: [4, 5]}


@pytest.mark.parametrize("teacher", ["neat", "accel"])
def test_a_run_records_its_last_generations_and_learns_the_same(client, monkeypatch, teacher):
    small = {
        "steps": 12_000,
        "rounds": 3,
        "pretraining": 1,
        "episode_steps": 20,
        "courses": 2,
        "num_envs": 16,
    }
    settings = RunSettings.of("bike", teacher, tasks=8, **small)
    whole = list(Evolution(settings, 3).open(client, "whole"))
    monkeypatch.setattr("coevo.loop.run.RECORDED_MEMBERS", 3)
    thinned = [played for last in (1, 3) for played in Evolution(settings, last).open(client, "thin")]

    assert [each.statistics for each in thinned] == [each.statistics for each in whole]
    counts = [Counter(each.round for each in client.list_members(run)) for run in ("thin", "whole")]
    assert all(0 < counts[0][number] < counts[1][number] / 2 for number in (1, 2, 3))
