"""coevo fits beside the libraries that its users have. `make floors` tests the oldest versions."""

import importlib
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from coevo.core.errors import Unavailable

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
REQUIRED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}


@pytest.mark.parametrize(
    ("name", "version"),
    [
        # RLlib pins this one.
        ("gymnasium", "1.2.2"),
        # wandb 0.22 and mlflow 3.5 need a protobuf below 7, which later gRPC packages refuse.
        ("protobuf", "6.31.1"),
        ("grpcio-health-checking", "1.75.1"),
        ("grpcio-reflection", "1.75.1"),
    ],
)
def test_a_version_that_other_libraries_need_is_allowed(name, version):
    assert version in REQUIRED[name]


def test_every_dependency_has_a_floor_for_make_floors_to_pin():
    assert [name for name, allowed in REQUIRED.items() if ">=" not in str(allowed)] == []


def test_scikit_learn_is_an_extra_that_its_teacher_asks_for(monkeypatch):
    assert "scikit-learn" not in REQUIRED
    monkeypatch.setitem(sys.modules, "sklearn.mixture", None)
    monkeypatch.delitem(sys.modules, "coevo.teachers.sampling.alp_gmm", raising=False)
    with pytest.raises(Unavailable, match=r"alp-gmm needs an extra.*\[sklearn\]"):
        importlib.import_module("coevo.teachers.sampling.alp_gmm")
