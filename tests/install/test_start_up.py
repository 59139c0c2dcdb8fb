"""Light commands load nothing heavy, and warm ones compile nothing."""

import json
import subprocess
import sys

from coevo.cli.main import COMMANDS

RUN = """
import contextlib, io, json, sys
from coevo.cli.main import main

def run(line):
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            main(line.split())
        except SystemExit as stop:
            assert stop.code == 0, line

print(json.dumps({line: found for line in sys.argv[1:] if (found := watch(line))}))
"""
IMPORTS = """
def watch(line):
    run(line)
    return sorted({"matplotlib", "numba", "scipy", "torch"} & set(sys.modules))
"""
COMPILATIONS = """
from numba.core.event import install_recorder

def watch(line):
    with install_recorder("numba:compile") as recorder:
        run(line)
    return sorted({event.data["dispatcher"].__name__ for _, event in recorder.buffer})
"""
SMALL = "--runs 1 --generations 5 --population 10"


def watched(watch, lines, folder):
    """What `watch` finds in each command, where it finds anything. They share one new process."""
    command = [sys.executable, "-c", watch + RUN, *lines]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_no_help_and_no_history_command_loads_a_heavy_library(tmp_path):
    recording = ["evolve --run first --rounds 2 --tasks 4 --measure 0", f"search pendulum {SMALL}"]
    recording += [f"search bike {SMALL}"]
    assert "numba" in watched(IMPORTS, recording, tmp_path)[recording[0]]
    lines = ["--help", *(f"{command} --help" for command in COMMANDS)]
    for command in (each for each in COMMANDS if each.startswith("history") and "trials" not in each):
        argument = "pendulum" if command.endswith(("ancestors", "descendants")) else ""
        lines += [f"{command} {argument}", f"{command} {argument} --run first --json"]
    assert watched(IMPORTS, lines, tmp_path) == {}


def test_a_warm_command_compiles_nothing_even_for_new_tasks_and_layers(tmp_path):
    def work(name, shape, hidden):
        options = f"--db {name}.db --seed {len(name)}"
        treatments = "analytic-stable,empirical-median --hitmap-resolution 0.1"
        return [
            f"evolve --run {name} --rounds 1 --tasks 4 --measure 0 {shape} {options}",
            f"study rewards --tasks 1 --treatments {treatments} {SMALL} {options}",
            f"search bike --hidden {hidden} {SMALL} {options}",
            f"search walker --hidden {hidden} {SMALL} {options}",
            f"train pendulum --steps 2000 {options}",
            f"train bike --steps 2000 {options}",
            f"task plot pendulum --kind episode -o {name}.png {options}",
            f"replay --run {name} --db {name}.db",
        ]

    watched(COMPILATIONS, work("cold", "", "8"), tmp_path)
    assert watched(COMPILATIONS, work("warmed", "--cyclic 0 --bounded 2 --actions 2", "5,7"), tmp_path) == {}
