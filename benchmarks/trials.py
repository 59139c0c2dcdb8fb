"""Asking and telling: rates beside Optuna's on SQLite, the wrapper's cost, and a million trials."""

import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import optuna
from harness import best_times, header, peak_memory, row

import coevo
from coevo.envs import CurriculumWrapper

NAMES = "abcde"
SPACE = {
    "parameters": {name: {"low": 0, "high": 1, "easy": 0} for name in NAMES},
    "score": {"low": 0, "high": 1},
}
SECONDS, EPISODE_STEPS = 3, 200


def passes(parameters):
    return float(parameters["a"] + parameters["b"] < 1)


def exchange(curriculum, count, wait=True):
    trials = curriculum.ask(count)
    curriculum.tell(trials, [passes(trial.parameters) for trial in trials], wait=wait)
    return count


def rate(step):
    start, trials = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < SECONDS:
        trials += step()
    return trials / seconds


def optuna_rate(folder):
    """With its random sampler, which is its fastest."""
    optuna.logging.disable_default_handler()
    study = optuna.create_study(
        storage=f"sqlite:///{folder}/optuna.db", sampler=optuna.samplers.RandomSampler()
    )
    distributions = dict.fromkeys(NAMES, optuna.distributions.FloatDistribution(0, 1))

    def step():
        trial = study.ask(distributions)
        study.tell(trial, passes(trial.params))
        return 1

    return rate(step)


def rates(folder):
    header("Trials in a call", "On disk before it returns", "Trials a second", "Times Optuna")
    row("Optuna, 1", "yes", theirs := optuna_rate(folder), 1.0)
    for count, wait in ((1, True), (1, False), (32, True), (1024, True)):
        with coevo.curriculum(SPACE, f"{count} {wait}", db=folder / "rates.db") as curriculum:
            ours = rate(lambda: exchange(curriculum, count, wait))  # noqa: B023
        row(count, "yes" if wait else "no", ours, ours / theirs)


def wrapper_cost(folder):
    def episodes(env):
        for _ in range(500):
            state, done = env.reset()[0], False
            while not done:
                state, _, fell, timed_out, _ = env.step(int(state[2] + 0.5 * state[3] > 0))
                done = fell or timed_out

    def cart_pole():
        return gymnasium.make("CartPole-v1", max_episode_steps=EPISODE_STEPS)

    space = {
        "parameters": {"gravity": {"low": 9, "high": 11}},
        "score": {"low": 0, "high": 2 * EPISODE_STEPS},
    }
    with coevo.curriculum(space, db=folder / "wrapper.db") as curriculum:
        plain, taught = cart_pole(), CurriculumWrapper(cart_pole(), curriculum)
        episodes(taught), episodes(taught)
        times = best_times({"plain": lambda: episodes(plain), "taught": lambda: episodes(taught)}, rounds=5)
    print(
        f"\nThe wrapper adds {times['taught'] / times['plain'] - 1:.1%} to episodes of {EPISODE_STEPS} steps."
    )


def million(folder):
    peaks = []
    with coevo.curriculum(SPACE, db=folder / "million.db") as curriculum:
        for _ in range(4):
            for _ in range(250):
                exchange(curriculum, 1000)
            peaks.append(peak_memory())
    size = sum(each.stat().st_size for each in folder.glob("million.db*")) / 1e6
    print(f"A million trials take {size:.0f} bytes each. Peak MiB after each quarter: {np.round(peaks)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as name:
        for part in (million, rates, wrapper_cost):
            part(Path(name))
