"""TIC in evolution: staged probes, stored estimates, and the summary's measurements."""

import json

import numpy as np
import pytest

import coevo
from coevo.cli.main import main
from coevo.core.errors import InvalidArgument
from coevo.dynamics import Distribution
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.rewards import simulator_for
from coevo.learners.elitist import RacedSettings, SearchSettings, run_searches
from coevo.learners.elitist.probing import Probes
from coevo.learners.elitist.settings import ElitistSettings

SMALL = {"tasks": 4, "rounds": 2, "probe_generations": 4, "probe_population": 20}


@pytest.fixture
def command(address, capsys):
    def run(line):
        with pytest.raises(SystemExit, match="0"):
            main([*line.split(), "--server", address])
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in line else out

    return run


def tiny_simulators(count):
    return {str(index): simulator_for(Distribution(steps=10).sample(0, index)) for index in range(count)}


def test_only_the_promising_tasks_are_probed_further_and_evidence_gathers():
    simulators = tiny_simulators(8)
    probes = Probes(ElitistSettings(probe=RacedSettings(10, 2, 24), probes=3), 0, run_searches)
    probes.deepen(simulators, promise=int)
    shapes = [probes.curves[id].shape for id in simulators]
    assert shapes == [(1, 1)] * 2 + [(1, 2)] * 3 + [(1, 6)] * 2 + [(3, 24)]
    best = probes.curves["7"]
    probes.restore(json.loads(json.dumps(probes.save())))
    probes.deepen(simulators, promise=int)
    assert [probes.curves[id].shape for id in "23456"] == [(1, 6)] * 4 + [(3, 24)]
    np.testing.assert_array_equal(probes.curves["7"], best)


def test_a_task_far_less_promising_than_the_best_leaves_its_place_empty():
    probes = Probes(ElitistSettings(probe=RacedSettings(10, 2, 24)), 0, run_searches)
    probes.deepen(tiny_simulators(8), promise=lambda id: 1 if id == "0" else 0.1)
    assert [id for id, curves in probes.curves.items() if curves.size > 1] == ["0"]


def test_a_probe_goes_on_from_its_elites():
    probe = SearchSettings(10, 2, 48)
    probes = Probes(ElitistSettings(probe=probe), 0, run_searches)
    steps = probes.deepen(tiny_simulators(1), promise=lambda id: 1)
    [curve] = probes.curves["0"]
    assert len(curve) == 48
    assert (np.diff(curve) >= 0).all()
    # Each stage after the first costs one more first generation.
    assert steps == probe.steps(10) + 3 * SearchSettings(10, 2, 1).steps(10)


def test_a_run_stores_every_estimate_and_ends_with_measured_tic(command, client):
    line = "evolve --run r --tasks 4 --rounds 2 --episode-steps 20 --probe-generations 4 --measure 1"
    [first, second, *_] = command(f"{line} --json")["hardest"]
    [stored] = command("history tic --run r --json")
    assert (stored["task_id"], stored["tic"], stored["confirmed"]) == (first["id"], first["tic"], True)
    assert (len(stored["seeds"]), stored["settings"]["generations"], second["tic"]) == (10, 100, None)
    assert [row["id"] for row in command("history tasks --run r --sort tic --json")] == [first["id"]]
    for member in client.list_members("r"):
        assert (member.estimated_tic is None) == (member.status == "trivial")
    text = command(line)
    assert "ranked by how likely they are to be deep" in text
    assert f"TIC {first['tic']:.2f}  gain" in text
    assert len(list(client.list_assessments())) == 1


def test_a_run_from_a_task_begins_with_it_and_is_audited_on_its_reward(command, client):
    line = "evolve --from pendulum --run r --tasks 4 --rounds 1 --probe-generations 2 --measure 0 --json"
    assert command(line)["hardest"]
    first, *mutants = client.list_members("r")
    assert first.task_id == PENDULUM.id
    assert {each.parent_ids for each in mutants} == {(PENDULUM.id,)}
    audit = command("audit r --tasks 1 --runs 1 --generations 5 --json")
    assert client.get_task(audit["sampled"]["tasks"][0]["id"]).reward == PENDULUM.reward


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"start": "bike"}, "is for dynamics tasks"),
        ({"start": "pendulum", "treatment": "uniform"}, "leave out its options"),
        ({"start": "pendulum", "family": "bike"}, "unknown setting"),
        ({"measure": -1}, "tasks to measure"),
    ],
)
def test_a_bad_start_or_count_is_named(address, keywords, message):
    with pytest.raises(InvalidArgument, match=message):
        coevo.evolve(server=address, **SMALL | keywords)


def test_an_unstable_start_is_refused(address, client, tmp_path):
    (tmp_path / "stiff.toml").write_text('[dynamics]\nB1 = "A1 - 50*B1"\n[reward]\nrate = "1 - B1^2"')
    with pytest.raises(InvalidArgument, match="dt"):
        coevo.evolve(start=tmp_path / "stiff.toml", server=address, **SMALL)
    assert list(client.list_runs()) == []


def test_a_raced_search_is_confirmed_and_marked(command):
    found = command("search pendulum --race --runs 2 --generations 8 --population 60 --json")
    assert (found["confirmed"], found["settings"]["race"]) == (True, True)
    assert found["steps"] < 2 * RacedSettings(60, 6, 8).steps(PENDULUM.steps)
