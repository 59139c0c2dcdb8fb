"""These run on a GPU at full size. Without one, the last test runs them small in numba's CUDA simulator."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from coevo.client import connect
from coevo.core.breeding import random_population
from coevo.core.devices import device_name
from coevo.core.errors import InvalidArgument, Unavailable
from coevo.dynamics.builtin import BUILTIN, PENDULUM, SYSTEMS, TASK15
from coevo.dynamics.hitmaps import hitmap
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import search_starts
from coevo.dynamics.task import HitmapSettings, Reward
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchSettings
from coevo.server import serve
from coevo.studies.assessing import Protocol, search_tasks

try:
    DEVICE = device_name("cuda")
except Unavailable:
    DEVICE = None
REAL = DEVICE not in (None, "cuda:simulator")
STEPS = 200 if REAL else 3

needs_cuda = pytest.mark.skipif(not DEVICE, reason="no GPU; the last test runs this in the simulator")
needs_gpu = pytest.mark.skipif(not REAL, reason="too large for the simulator")


def assert_same_episodes(simulator, population, episodes):
    starts = search_starts(simulator.task, episodes)
    on_cpu, on_cuda = (score(simulator, population, starts, device) for device in ("cpu", "cuda"))
    assert (on_cpu.returns == on_cuda.returns).all()
    assert (on_cpu.lengths == on_cuda.lengths).all()
    assert np.array_equal(on_cpu.causes, on_cuda.causes)


@needs_cuda
@pytest.mark.parametrize("task", [PENDULUM, TASK15, replace(TASK15, reward=Reward("analytic-saddle"))])
def test_the_reference_tasks_give_the_cpus_returns(task):
    simulator = simulator_for(replace(task, steps=STEPS))
    assert_same_episodes(
        simulator, random_population((3, 50, 20, 1), 900 if REAL else 2, 0), 25 if REAL else 2
    )


@needs_cuda
@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_gives_the_cpus_returns(name):
    task = replace(BUILTIN[name], steps=500 if REAL else 12 if name == "cart-pole" else 2)
    population = random_population((task.observations, 8, 1), 300 if REAL else 2, 0)
    assert_same_episodes(simulator_for(task), population, 25 if REAL else 1)


@needs_cuda
@pytest.mark.parametrize("hidden", [(), (7,), (5, 6, 3), (64, 64)])
@pytest.mark.parametrize("full", [False, True])
def test_other_shapes_and_tilings_give_the_cpus_returns(hidden, full, monkeypatch):
    monkeypatch.setattr("coevo.dynamics.cuda.scoring._FULL_LAUNCH", 0 if full else 10**9)
    task = Distribution(
        Shape(2, 3, 2), degree=5, viability=True, steps=STEPS, integrator="semi-implicit"
    ).sample(1)
    table = np.random.default_rng(0).random((3, 4, 2, 3, 5), np.float32)
    population = random_population((7, *hidden, 2), 13 if REAL else 1, 0)
    assert_same_episodes(Simulator(task, ResolvedReward(table=table)), population, 301 if REAL else 5)


@needs_cuda
@pytest.mark.parametrize("backward", [False, True])
def test_hitmaps_are_the_cpus(backward):
    settings = HitmapSettings() if REAL else HitmapSettings(resolution=0.02, duration=0.5)
    assert (hitmap(TASK15, settings, backward) == hitmap(TASK15, settings, backward, device="cuda")).all()


@needs_cuda
def test_a_batch_of_searches_is_the_cpus():
    settings = SearchSettings(generations=20) if REAL else SearchSettings(5, 2, 3, 2, (3,))
    tasks = [PENDULUM, Distribution().sample(0), Distribution(Shape(0, 2, 1)).sample(0)]
    simulators = [simulator_for(replace(task, steps=STEPS)) for task in tasks]
    jobs = [SearchJob(simulator, seed) for seed, simulator in enumerate(simulators)]
    jobs.append(SearchJob(simulators[0], 9, random_population(settings.layers(Shape()), 2, 0)))
    generations = []
    on_cuda = run_searches(jobs, settings, "cuda", keep_champions=True, advance=generations.append)
    for ours, theirs in zip(on_cuda, run_searches(jobs, settings, keep_champions=True), strict=True):
        assert (ours.curve == theirs.curve).all()
        assert (ours.elites, ours.champions) == (theirs.elites, theirs.champions)
    assert sum(generations) == len(jobs) * settings.generations


@needs_cuda
def test_a_network_too_large_for_a_block_is_refused():
    with pytest.raises(InvalidArgument, match="use the CPU"):
        score(simulator_for(PENDULUM), random_population((3, 200, 200, 1), 1, 0), [[0, 0]], "cuda")


@needs_gpu
def test_stored_results_name_the_card_and_are_confirmed(db):
    with serve(db, device="cuda") as address, connect(address) as client:
        (assessment,) = client.record_assessments(
            search_tasks(client.simulators([TASK15]), Protocol(), "cuda")
        )
        assert (assessment.device, assessment.confirmed) == (DEVICE, True)
        assert {evaluation.device for evaluation in client.list_evaluations()} == {DEVICE}


@needs_gpu
def test_threads_may_share_the_gpu_from_the_first_launch():
    simulator, population = simulator_for(PENDULUM), random_population((3, 9, 1), 5, 0)
    with ThreadPoolExecutor(8) as executor:
        list(executor.map(lambda episodes: assert_same_episodes(simulator, population, episodes), [25] * 8))


@pytest.mark.skipif(bool(DEVICE), reason="CUDA is at hand")
def test_asking_for_an_absent_gpu_gives_a_clear_error(tmp_path):
    line = [sys.executable, "-m", "coevo.cli", "search", "pendulum", "--device", "cuda"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "CUDA" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.skipif(bool(DEVICE), reason="CUDA is at hand")
def test_the_kernels_pass_in_the_simulator():
    line = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    result = subprocess.run(
        line, env={**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}, capture_output=True, text=True
    )
    assert "18 passed" in result.stdout, result.stdout
    assert result.returncode == 0
