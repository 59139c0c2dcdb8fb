import json

import numpy as np
import pytest

from coevo.cli.main import main
from coevo.core.tic import time_in_convergence


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code, *capsys.readouterr()


def test_a_search_prints_its_curves_and_stores_them_confirmed(capsys, client, address):
    code, out, _ = run(
        capsys, "search", "pendulum", "--runs", "2", "--generations", "6", "--server", address, "--json"
    )
    result, (stored,) = json.loads(out), client.list_assessments(curves=True)
    assert (code, np.shape(result["curves"])) == (0, (2, 6))
    assert result["tic"] == stored.tic == time_in_convergence(stored.curves)
    assert result["random_return"] < np.min(result["curves"]) < result["reference_return"]
    assert stored.confirmed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "pendulum", "--hidden", "big"], "layer sizes"),
        (["search", "pendulum", "--runs", "0"], "runs must be"),
        (["search", "pendulum", "--device", "tpu"], "unknown device"),
        (["evolve", "--teacher", "nest"], "did you mean 'neat'"),
        (["evolve", "--tasks", "1"], "tasks in a generation"),
        (["audit", "absent"], "absent"),
    ],
)
def test_a_mistake_gives_a_short_message_and_stores_nothing(capsys, client, address, arguments, message):
    code, out, error = run(capsys, *arguments, "--server", address)
    assert (code, out) == (1, "")
    assert message in error
    assert not list(client.list_runs()) + list(client.list_assessments())
