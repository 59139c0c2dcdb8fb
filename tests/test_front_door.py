"""`import coevo` gives each main job in one call, and each public package gives its names."""

import doctest
import json
import pkgutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import coevo
from coevo.cli.main import main
from coevo.core.errors import Conflict, InvalidArgument, NotFound
from coevo.dynamics import Distribution, format_task
from coevo.loop import RunSettings

PUBLIC = (
    "client compute dynamics envs learners learners.elitist learners.ppo loop report server spaces studies"
)
SMALL = {"tasks": 4, "episode_steps": 60, "probe_generations": 3}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(line, capsys):
    with pytest.raises(SystemExit):
        main([*line.split(), "--json"])
    return json.loads(capsys.readouterr().out)


def test_the_import_loads_nothing_heavy():
    script = "import coevo, sys; print(coevo.__version__, *{'numpy', 'grpc'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [coevo.__version__]


@pytest.mark.parametrize("name", [*PUBLIC.split(), "teachers", "terrain"])
def test_a_public_package_exports_and_explains_its_names(name):
    package = import_module(f"coevo.{name}")
    assert package.__doc__
    assert package.__all__
    assert all(getattr(package, each).__doc__ for each in package.__all__)


@pytest.mark.parametrize("name", ["connect", "serve", "load_task", "search", "evolve", "loop.RunSettings.of"])
def test_a_main_jobs_docstring_has_an_example_that_runs(name):
    [example] = doctest.DocTestFinder().find(pkgutil.resolve_name(f"coevo.{name}"), globs={"coevo": coevo})
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0


def test_a_search_gives_and_stores_what_the_command_does(capsys):
    found = coevo.search("pendulum", runs=2, generations=6, population=20)
    printed = command("search pendulum --runs 2 --generations 6 --population 20", capsys)
    assert (printed["id"], printed["curves"]) == (found.id, found.curves.tolist())
    with coevo.serve("coevo.db") as address, coevo.connect(address) as client:
        assert [each.id for each in client.list_assessments()] == [found.id]
        assert np.allclose(client.score(found.task_id, found.champions).mean_returns, found.curves[:, -1])


def test_a_call_and_a_command_continue_one_run(capsys):
    heard = []
    first = coevo.evolve(rounds=1, on_round=heard.append, measure=0, **SMALL)
    second = command(
        "evolve --rounds 2 --tasks 4 --episode-steps 60 --probe-generations 3 --measure 0", capsys
    )
    assert [each.number for each in heard] == [1]
    assert (second["run"], second["rounds"]) == (first.run, 2)
    with pytest.raises(Conflict, match="tasks was 4 and is now 5"):
        coevo.evolve(run=first.run, **SMALL | {"tasks": 5})


def test_a_task_loads_from_a_name_a_file_an_id_or_itself(tmp_path):
    task = Distribution().sample(3)
    (tmp_path / "mine.toml").write_text(format_task(task))
    assert (
        coevo.load_task(tmp_path / "mine.toml")
        == coevo.load_task("mine.toml")
        == coevo.load_task(task)
        == task
    )
    with pytest.raises(NotFound, match="no database"):
        coevo.load_task(task.id[:8])
    coevo.search(task, runs=1, generations=1, population=2)
    assert coevo.load_task(task.id[:8]) == task
    with pytest.raises(InvalidArgument, match="a task"):
        coevo.load_task(7)


def test_settings_go_by_option_by_dotted_name_or_whole():
    whole = RunSettings.of(distribution=Distribution(steps=60, terms=3))
    assert whole == RunSettings.of(episode_steps=60, terms=3)
    assert whole == RunSettings.of(**{"distribution.steps": 60, "distribution.terms": 3})
    with pytest.raises(InvalidArgument, match="did you mean 'probes'"):
        coevo.evolve(probs=2)
