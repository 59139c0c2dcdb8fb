import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from packaging.version import Version

ROOT = Path(__file__).parents[2]
V1 = Path("proto/coevo/v1")
GENERATOR = ROOT / ".venv/generator"


def generated(root):
    return {path.name: path.read_text() for path in (root / V1).glob("*_pb2*")}


@pytest.mark.skipif(not GENERATOR.exists(), reason="make proto installs the generator")
def test_generated_code_is_what_make_proto_gives(tmp_path):
    shutil.copytree(ROOT / V1, tmp_path / V1, ignore=shutil.ignore_patterns("*_pb2*"))
    make = ["make", "-f", ROOT / "Makefile", "-o", GENERATOR / "installed"]
    subprocess.run([*make, f"GENERATOR={GENERATOR}", "proto"], cwd=tmp_path, check=True)
    assert generated(tmp_path) == generated(ROOT)


@pytest.mark.parametrize(
    ("package", "file", "pattern"),
    [
        ("protobuf", "tasks_pb2.py", r"Protobuf Python Version: (\S+)"),
        ("grpcio", "tasks_pb2_grpc.py", r"GRPC_GENERATED_VERSION = '(\S+)'"),
    ],
)
def test_the_declared_floors_can_load_the_generated_code(package, file, pattern):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [floor] = [each.partition(">=")[2] for each in dependencies if each.startswith(f"{package}>=")]
    assert Version(floor) >= Version(re.search(pattern, generated(ROOT)[file])[1])


def test_every_field_and_method_has_a_comment():
    declarations = 0
    for path in (ROOT / V1).glob("*.proto"):
        lines = path.read_text().splitlines()
        for number, line in enumerate(lines):
            if re.search(r"= \d+;|^ +rpc ", line):
                declarations += 1
                assert lines[number - 1].lstrip().startswith("//"), f"{path.name}: {line}"
    assert declarations > 100
