"""The examples of curricula, each in a process of its own."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import coevo
from coevo.wire.local_tokens import find_token
from coevo.wire.transport import split_address

EXAMPLES = Path(__file__).parents[2] / "examples"


def last_numbers(folder, file, size):
    printed = subprocess.check_output(
        [sys.executable, EXAMPLES / "curricula" / file, size], cwd=folder, text=True
    )
    return [float(each) for each in re.findall(r"(?:: |passed )([\d.]+)", printed)]


def test_stable_baselines_trains_and_is_tested(tmp_path, client):
    [mean] = last_numbers(tmp_path, "sb3_cart_pole.py", "1024")
    results = list(client.list_trials("cart-pole"))
    assert sum(each.episode_return for each in results if each.held_out) / 100 == pytest.approx(mean, abs=0.5)
    assert sum(each.steps for each in results if not each.held_out) > 500


def test_the_torch_loop_is_led_away_from_the_easy_value(tmp_path):
    assert last_numbers(tmp_path, "torch_loop.py", "60")[0] > 10


def test_the_student_of_sums_comes_to_pass_most_of_them(tmp_path):
    first, *_, last = last_numbers(tmp_path, "sums.py", "75")
    assert first < 20
    assert last > 60


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_node_asks_and_tells(address, client, monkeypatch):
    monkeypatch.setenv("COEVO_TOKEN", find_token(*split_address(address)).token)
    with coevo.curriculum(EXAMPLES / "curricula" / "sums.toml", "sums", server=address):
        printed = subprocess.check_output(
            ["node", EXAMPLES / "node" / "curriculum.js", address, "sums", "20"]
        )
    assert printed == b"320 results are stored\n"
    assert {each.episode_return for each in client.list_trials("sums")} == {0, 1}
