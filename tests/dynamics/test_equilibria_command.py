import json
import re

import pytest

from coevo.cli.main import main
from coevo.dynamics.builtin import PENDULUM, TASK15


@pytest.fixture
def run(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["task", "equilibria", *map(str, arguments)])
        assert not stop.value.code
        return capsys.readouterr()

    return command


def task_file(folder, **rates):
    path = folder / "task.toml"
    equations = "".join(f'{name} = "{rate}"\n' for name, rate in rates.items())
    path.write_text(f'[dynamics]\n{equations}[reward]\ntreatment = "uniform"\n')
    return path


def test_json_lists_five_actions_of_each_task_in_argument_order(run):
    rows = json.loads(run("task15", "pendulum", "--json").out)
    actions = (-1, -0.5, 0, 0.5, 1)
    assert [(row["task"], row["action"]) for row in rows] == [
        (t.id, a) for t in (TASK15, PENDULUM) for a in actions
    ]
    assert rows[0]["points"][0] == {
        "state": pytest.approx([0.3170473916, 0.8435565961]),
        "kind": "unstable",
        "clipped": False,
    }


def test_json_gives_the_states_of_a_curve_and_a_list_for_several_actions(run, tmp_path):
    rows = json.loads(run(task_file(tmp_path, C1="B1*A1", B1="B1*A1*A2"), "--json").out)
    assert len(rows) == 25
    assert rows[0]["action"] == [-1, -1]
    assert {state[1] for state in rows[0]["curves"][0]["states"]} == {0}
    assert [row["everywhere"] for row in rows] == [row["action"][0] == 0 for row in rows]


def test_the_table_shows_walls_curves_and_a_space_at_rest(run, tmp_path):
    shown = run("task15", task_file(tmp_path, C1="A1*B1", B1="0"))
    assert "C1 = 1.950204, B1 = -1.000000 (held by a wall)" in shown.out
    assert re.search(r"curve +C1 from 0\.0\d to 6\.2\d, B1 = 0\.000000", shown.out)
    assert "everywhere" in shown.out
    assert not shown.err


def test_the_table_warns_when_it_may_be_incomplete(run, tmp_path):
    assert "may be incomplete" in run(task_file(tmp_path, B1="-B1", B2="-B2", B3="-B3")).err
