"""Tasks and policies as files. None is written in place of another file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.errors import check_choice, missing_extra
from coevo.core.policy import Population
from coevo.families.base import Task
from coevo.families.catalog import family_of
from coevo.records.checks import check_type
from coevo.records.files import checked_path, new_file
from coevo.records.reports import check_single

if TYPE_CHECKING:
    import torch


def save_task(task: Task, path: str | Path) -> None:
    """Write a file that loads to the same id."""
    check_type("the task", task, Task)
    with new_file(path) as draft:
        draft.write_text(family_of(task).format(task), encoding="utf-8")


def plain_weights(policy: Population) -> dict[str, Floats]:
    """Each layer's matrix `weight0`, ... (inputs, outputs) and its `bias0`, ..., in order."""
    check_single("what is exported", policy)
    return {
        f"{name}{depth}": values[0]
        for depth, layer in enumerate(policy.matrices())
        for name, values in zip(("weight", "bias"), layer, strict=True)
    }


def torch_module(policy: Population) -> torch.nn.Sequential:
    """A trainable module from observations to actions, with its own copy of the weights."""
    check_single("what is exported", policy)
    try:
        import torch
    except ImportError as error:
        raise missing_extra("a module", "torch") from error
    layers: list[torch.nn.Module] = []
    for [matrix], [biases] in policy.matrices():
        # On the meta device, making a layer draws no random numbers.
        linear = torch.nn.Linear(len(matrix), len(biases), device="meta")
        linear.load_state_dict(
            {"weight": torch.tensor(matrix.T.copy()), "bias": torch.tensor(biases)}, assign=True
        )
        layers += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1], torch.nn.Tanh())


def save_policy(policy: Population, path: str | Path) -> None:
    """Write plain weights (.npz or .json), or a program that `torch.export.load` reads (.pt2)."""
    suffix = checked_path(path).suffix
    check_choice("ending for a policy's file:", suffix, (".npz", ".json", ".pt2"))
    with new_file(path) as draft:
        if suffix == ".npz":
            np.savez(draft, **plain_weights(policy))  # type: ignore[arg-type]
        elif suffix == ".json":
            draft.write_text(
                json.dumps({name: each.tolist() for name, each in plain_weights(policy).items()})
            )
        else:
            _save_program(torch_module(policy), policy.layers[0], draft)


def _save_program(module: torch.nn.Module, observations: int, path: Path) -> None:
    import torch

    batch = {0: torch.export.Dim("batch")}
    torch.export.save(
        torch.export.export(module, (torch.zeros(2, observations),), dynamic_shapes=(batch,)), path
    )
