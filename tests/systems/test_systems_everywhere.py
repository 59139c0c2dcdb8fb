"""A system works wherever a task does."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import coevo
from coevo.cli.main import main
from coevo.core.errors import InvalidArgument
from coevo.dynamics.builtin import BUILTIN
from coevo.envs import CurriculumWrapper
from coevo.report import report_html

CART, CAR = BUILTIN["cart-pole"], BUILTIN["mountain-car"]


@pytest.fixture
def command(address, capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit, match=str(status)):
            main([*line.split(), "--server", address, "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


def test_the_reference_solves_a_task_that_pays_only_at_its_goal(client):
    [baselines] = client.baselines([CAR])
    assert baselines.evaluation.random_return < -190 < -102 < baselines.evaluation.reference_return < -94


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_a_search_nears_the_reference_in_any_units(system, address, unit):
    states = f"x = {{ start = [{-unit}, {unit}], range = [{-2 * unit}, {2 * unit}] }}\ny = {{}}"
    task = system(f"(u - 2) * {unit}", "0", f"-abs(x) / {unit}", top="steps = 40", states=states)
    found = coevo.search(task, runs=2, generations=10, population=40, server=address)
    assert found.confirmed
    assert 0.9 < found.final_score < 1.02


def test_ppo_acts_in_the_tasks_own_units(command, client):
    assert command("train cart-pole --run cart --steps 500000")["mean_return"] > 400
    assert "force, -10 to 10" in report_html(client, "cart")


def test_a_stream_takes_own_units_and_gives_the_same_bits(address, client):
    local, remote = (
        gymnasium.make_vec("coevo.envs:coevo/Dynamics-v0", 3, task=CART, **where)
        for where in ({}, {"server": address})
    )
    assert remote.single_action_space == gymnasium.spaces.Box(-10, 10, (1,))
    assert np.array_equal(local.reset(seed=1)[0], remote.reset(seed=1)[0])
    for _ in range(30):
        ours, theirs = (envs.step(np.float32([[2], [10], [50]])) for envs in (local, remote))
        assert all(map(np.array_equal, ours[:4], theirs[:4], strict=True))
        assert list(ours[4].get("cause", ())) == list(theirs[4].get("cause", ()))
    remote.close()
    assert set(next(client.list_episode_logs()).causes) == {5}
    streamed = client.evaluate(CART, lambda seen: 100 * (seen[:, :1] + seen[:, 2:3]), "me")
    assert streamed.mean_return > 100
    assert client.replay(streamed).matches


def test_a_batch_takes_variants_and_refuses_other_ranges():
    envs = gymnasium.make_vec("coevo.envs:coevo/Dynamics-v0", 2, task=CAR)
    envs.reset(options={"task": [CAR, CAR.with_parameters({"force": 0.003})], "state": [-np.pi / 6, 0]})
    assert envs.step(np.ones((2, 1)))[0][:, 1] == pytest.approx([0.001, 0.003], abs=1e-6)
    stronger = replace(CAR.system, actions=(replace(CAR.system.actions[0], range=(-2, 2)),))
    with pytest.raises(InvalidArgument, match="same ranges"):
        envs.reset(options={"task": replace(CAR, system=stronger)})


def test_evolution_varies_the_ranged_parameters_and_resumes(command, client):
    line = "evolve --from cart-pole --run carts --tasks 3 --generations 2 --criterion regret --rounds"
    command(f"{line} 1")
    assert command(f"{line} 2")["rounds"] == 2
    tasks = command("history tasks --run carts")
    assert CART.id in [each["id"] for each in tasks]
    assert {each["parameters"]["gravity"] for each in tasks} == {9.8}
    child = next(each for each in tasks if each["parents"])
    changes = command(f"history ancestors {child['id']}")[0]["changes"]
    assert {each["part"] for each in changes} <= {"parameters.pole.value", "parameters.half_length.value"}
    assert "half_length" in report_html(client, "carts")
    assert command("audit carts --tasks 1 --runs 2 --generations 3")["sampled"]["tasks"]


def test_terms_vary_on_request_and_one_agent_can_learn_them_all(command):
    short = "--teacher frontier --learner ppo --steps 4000 --tasks 2 --set num_envs=2 --set episodes=2"
    command(f"evolve --from cart-pole --run terms --set vary_terms=true {short}")
    first, second, *_ = (each["parameters"] for each in command("history tasks --run terms"))
    assert first["speed_term_2"]["value"] != second["speed_term_2"]["value"]


def test_the_ranges_are_a_space_for_a_curriculum(address):
    with coevo.curriculum(CAR, server=address) as curriculum:
        env = gymnasium.make("coevo.envs:coevo/Dynamics-v0", task=CAR)
        env = CurriculumWrapper(env, curriculum, lambda _, values: {"task": CAR.with_parameters(values)})
        returns = env.evaluate(lambda seen: np.sign(seen[1:] + 1e-9))
    assert returns.min() == -200 < -80 < returns.max()


def test_the_example_learns_by_gradients():
    example = Path(__file__).parents[2] / "examples" / "gradients.py"
    assert float(subprocess.check_output([sys.executable, example, "50"]).split()[-1]) > 400


def test_a_stored_task_is_found_by_its_name_and_drawn(command, client, tmp_path):
    client.create_tasks([own := replace(CAR, steps=50, name="slow-car")])
    assert command("task show slow-car")["id"] == own.id
    command(f"task plot slow-car -o {tmp_path / 'car.png'}")
    assert (tmp_path / "car.png").stat().st_size > 10_000
    for refused in ("equilibria slow-car", f"plot slow-car --kind phase -o {tmp_path / 'flow.png'}"):
        assert "needs polynomial equations" in command(f"task {refused}", 1)
    assert "not a file" in command("task show slow-cat", 1)
    client.create_tasks([replace(own, steps=51)])
    assert "several tasks are named" in command("task show slow-car", 1)
