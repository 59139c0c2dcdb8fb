"""Curricula on others' environments: `environments.py RESULTS.jsonl [--teachers frontier,random]`.

Stable-Baselines3's PPO trains for a fixed budget, and then plays the 100 held-out points once each. The
teacher `syllabus` is that library's online learning progress, on a grid over the same space. Results are
appended, so a stopped run resumes. Syllabus is no extra of coevo's, so install `syllabus-rl` yourself.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import gymnasium
import numpy as np
import torch
from harness import header, row
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import coevo
from coevo.envs.sb3 import make_curriculum_env
from coevo.spaces import ParameterSpace
from coevo.studies.statistics import bootstrap_interval

ENVIRONMENTS, FIRST_SEED, GRID = 16, 100, 4


class Problem(NamedTuple):
    make: Callable[[], gymnasium.Env]
    space: ParameterSpace
    apply: Callable
    steps: int


def set_attributes(env, parameters):
    vars(env).update(parameters)


def set_cart_pole(env, parameters):
    set_attributes(env, parameters)
    env.total_mass, env.polemass_length = env.masspole + env.masscart, env.masspole * env.length


def set_size(env, parameters):
    env.width = env.height = parameters["size"]
    env.max_steps = 20 * parameters["size"]


def door_key():
    """The agent sees walls, doors, keys and the goal, and has the five actions that do something."""
    env = gymnasium.make("minigrid:MiniGrid-DoorKey-5x5-v0", agent_view_size=5)

    def features(observation):
        kind, closed = observation["image"][..., 0], observation["image"][..., 2] > 0
        return np.float32([kind == 2, kind == 4, closed, kind == 5, kind == 8]).ravel()

    env = gymnasium.wrappers.TransformObservation(env, features, gymnasium.spaces.Box(0, 1, (125,)))
    return gymnasium.wrappers.TransformAction(
        env, lambda action: (0, 1, 2, 3, 5)[action], gymnasium.spaces.Discrete(5)
    )


PROBLEMS = {
    "CartPole": Problem(
        lambda: gymnasium.make("CartPole-v1"),
        ParameterSpace(
            {
                "gravity": {"low": 1, "high": 200, "easy": 1},
                "length": {"low": 0.05, "high": 2, "easy": 2},
                "masspole": {"low": 0.05, "high": 5, "easy": 0.05},
                "force_mag": {"low": 1, "high": 100, "log": True},
            },
            (0, 500),
        ),
        set_cart_pole,
        150_000,
    ),
    "MountainCar": Problem(
        lambda: gymnasium.make("MountainCar-v0"),
        ParameterSpace(
            {
                "force": {"low": 0.0002, "high": 0.003, "easy": 0.003},
                "gravity": {"low": 0.0005, "high": 0.01, "easy": 0.0005},
            },
            (-200, -175),
        ),
        set_attributes,
        150_000,
    ),
    "DoorKey": Problem(
        door_key,
        ParameterSpace({"size": {"low": 5, "high": 24, "integer": True, "easy": 5}}, (0, 0.125)),
        set_size,
        150_000,
    ),
}


class SyllabusTasks(gymnasium.Wrapper):
    """Each task of Syllabus's curriculum is a cell of the grid, and an episode is anywhere within it."""

    def __init__(self, env, problem, teacher):
        super().__init__(env)
        self.problem, self.teacher = problem, teacher

    def reset(self, **keywords):
        space = self.problem.space
        # This is what its `sample` does, which fails under NumPy 2 in version 0.7.
        chances = self.teacher._sample_distribution()
        self.task, self.total, self.steps = np.random.choice(len(chances), p=chances), 0.0, 0
        cell = np.unravel_index(self.task, [GRID] * space.dimensions)
        point = (cell + np.random.random(space.dimensions)) / GRID
        self.problem.apply(self.env.unwrapped, space.values(point)[0])
        return self.env.reset(**keywords)

    def step(self, action):
        result = self.env.step(action)
        self.total, self.steps = self.total + result[1], self.steps + 1
        if result[2] or result[3]:
            solved = float(is_mastered(self.problem, self.total))
            self.teacher.update_task_progress(self.task, solved)
            self.teacher.update_on_episode(self.total, self.steps, self.task, solved)
        return result


def syllabus_envs(problem, seed):
    from syllabus.curricula import OnlineLearningProgress
    from syllabus.task_space import DiscreteTaskSpace

    tasks = DiscreteTaskSpace(GRID**problem.space.dimensions)
    teacher = OnlineLearningProgress(tasks, update_interval_steps=problem.steps // 25)
    return make_vec_env(lambda: SyllabusTasks(problem.make(), problem, teacher), ENVIRONMENTS, seed)


def is_mastered(problem, returns):
    low, high = problem.space.score
    return returns >= low + problem.space.solved_score * (high - low)


def mastered(problem, model, normaliser, trials):
    """All held-out episodes run side by side, with the policy's own noise."""
    envs, observations = [problem.make() for _ in trials], []
    for env, trial in zip(envs, trials, strict=True):
        problem.apply(env.unwrapped, trial.parameters)
        observations.append(env.reset(seed=trial.seed)[0])
    returns, playing = np.zeros(len(envs)), set(range(len(envs)))
    while playing:
        actions, _ = model.predict(normaliser.normalize_obs(np.array(observations)))
        for slot in sorted(playing):
            observations[slot], reward, *ended, _ = envs[slot].step(actions[slot])
            returns[slot] += reward
            playing -= {slot} if any(ended) else set()
    return int(is_mastered(problem, returns).sum())


def train(address, name, teacher, seed):
    problem, own = PROBLEMS[name], "random" if teacher == "syllabus" else teacher
    with coevo.curriculum(problem.space, f"{name} {teacher} {seed}", own, seed, server=address) as curriculum:
        if teacher == "syllabus":
            envs = syllabus_envs(problem, seed)
        else:
            envs = make_curriculum_env(problem.make, curriculum, ENVIRONMENTS, problem.apply, seed=seed)
        envs = VecNormalize(envs, norm_obs=name != "DoorKey")
        settings = {"n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 1e-3, "ent_coef": 0.01}
        model = PPO("MlpPolicy", envs, seed=seed, device="cpu", **settings).learn(problem.steps)
        return mastered(problem, model, envs, curriculum.held_out())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("results", type=Path)
    parser.add_argument("--environments", default=",".join(PROBLEMS))
    parser.add_argument("--teachers", default="frontier,random,syllabus")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    names, teachers = options.environments.split(","), options.teachers.split(",")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    torch.set_num_threads(1)
    options.results.touch()
    done = {tuple(line[:-1]): line[-1] for line in map(json.loads, options.results.read_text().splitlines())}
    with tempfile.TemporaryDirectory() as folder, coevo.serve(Path(folder) / "runs.db") as address:
        for seed, name, teacher in product(seeds, names, teachers):
            if (key := (name, teacher, seed)) not in done:
                done[key] = train(address, *key)
                with options.results.open("a") as file:
                    print(json.dumps([*key, done[key]]), file=file)
    header("Environment", *teachers)
    for name in names:
        counts = ([done[name, teacher, seed] for seed in seeds] for teacher in teachers)
        row(
            name,
            *(
                "{:.0f} ({:.0f} to {:.0f})".format(np.mean(own), *bootstrap_interval(own) or own * 2)
                for own in counts
            ),
        )


if __name__ == "__main__":
    main()
