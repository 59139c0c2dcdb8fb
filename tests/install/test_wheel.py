"""The wheel that is built from the source archive is complete, and runs on its own."""

import json
import os
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["torch", "dask", "distributed", "pandas", "Box2D", "sklearn"]))
from coevo.cli.main import main
main()
"""


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in found}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    [archive] = SdistBuilder(str(ROOT)).build(directory=str(folder))
    with tarfile.open(archive) as sources:
        sources.extractall(folder / "sources", filter="data")
    [project] = (folder / "sources").iterdir()
    [wheel] = WheelBuilder(str(project)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as packed:
        packed.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_holds_every_file_of_every_source_root_and_no_other_package(installed):
    held = files(installed / "coevo")
    assert held == {path for root in ROOT.glob("*/coevo") for path in files(root)}
    needed = ["report/pages/templates/page.html", "studies/suites/v1.json", "storage/migrations/env.py"]
    assert held >= set(map(Path, [*needed, "v1/tasks.proto"]))
    assert [each.name for each in installed.iterdir() if each.suffix != ".dist-info"] == ["coevo"]


def test_the_main_job_runs_from_the_wheel_without_extras_or_a_home(installed, tmp_path):
    (tmp_path / "file").touch()
    # Not even root can make a folder under a file.
    environment = {
        "HOME": str(tmp_path / "file" / "home"),
        "PYTHONPATH": os.pathsep.join([str(installed), *map(sysconfig.get_path, ("purelib", "platlib"))]),
    }
    before = files(installed)

    def coevo(line):
        # -S leaves out the .pth file that puts the checkout on the path.
        command = [sys.executable, "-S", "-c", WITHOUT_EXTRAS, *line.split(), "--json"]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    assert coevo("evolve --run first --rounds 2 --tasks 4 --measure 0")["hardest"]
    assert len(coevo("history rounds --run first")) == 2
    assert files(installed) == before
    assert not list(installed.rglob("*.nb[ci]"))
