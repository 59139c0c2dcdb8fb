"""Each example works through a short run, in a process of its own."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import trustme

from coevo.client import connect
from coevo.loop import Evolution, RunSettings
from coevo.server import Security, serve
from coevo.wire.local_tokens import find_token
from coevo.wire.transport import split_address

EXAMPLES = Path(__file__).parents[2] / "examples"
TOKEN = "a-token-for-these-tests"
NEEDS_NODE = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")


@pytest.mark.parametrize(
    ("program", "file", "tls"),
    [
        (sys.executable, "own_learner.py", True),
        (sys.executable, "sb3_ppo.py", True),
        pytest.param("node", "node/learner.js", True, marks=NEEDS_NODE),
        pytest.param("node", "node/learner.js", False, marks=NEEDS_NODE),
    ],
    ids=["own", "ppo", "node", "node without TLS"],
)
def test_an_example_completes_every_assignment(program, file, tls, db, tmp_path, monkeypatch):
    security = None
    if tls:
        authority, pair = trustme.CA(), tmp_path / "server.pem"
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pair)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("COEVO_CA", str(tmp_path / "ca.pem"))
        security = Security(pair, pair, TOKEN)
    settings = RunSettings.of(learner="remote", episode_steps=40, tasks=3, budget=2000, random_policies=4)
    with serve(db, security=security) as listening, ThreadPoolExecutor(1) as pool:
        address = listening.replace("127.0.0.1", "localhost") if tls else listening
        monkeypatch.setenv("COEVO_TOKEN", TOKEN if tls else find_token(*split_address(address)).token)
        with connect(address) as client:
            client.open_run("run", "teach", settings.to_json())
            rounds = pool.submit(list, Evolution(settings, 2).open(client, "run"))
            printed = subprocess.check_output([program, EXAMPLES / file, address, "run", "mine"], text=True)
            assert len(rounds.result()) == 2
            evaluations = list(client.list_evaluations("run", learner="mine"))
            steps = sum(log.lengths.sum() for log in client.list_episode_logs("run", learner="mine"))
    assert printed.splitlines() == [
        f"round {each.round}, task {each.task_id[:10]}: score {each.score:.2f}" for each in evaluations
    ]
    assert steps >= len(evaluations) * 40 * 32 > 0


def test_the_learner_with_memory_plays_whole_trials():
    printed = subprocess.check_output([sys.executable, EXAMPLES / "memory.py", "1"], text=True)
    means, gain = printed.splitlines()
    first, _, last = map(float, means.split(":")[1].split())
    assert float(gain.split()[4]) == pytest.approx(last - first, abs=0.002)
