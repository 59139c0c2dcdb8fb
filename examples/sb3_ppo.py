"""Stable-Baselines3's PPO works through a run's assignments. Run it with ADDRESS RUN NAME."""

import sys
from contextlib import closing

import torch
from stable_baselines3 import PPO

from coevo.client import connect
from coevo.envs.sb3 import CoevoVecEnv

ENVIRONMENTS = 32


def train(env, steps, seed=None):
    """A policy, as a function from observations to actions."""
    torch.set_num_threads(1)  # The networks are too small to gain from more.
    model = PPO("MlpPolicy", env, n_steps=64, batch_size=256, gamma=0.95, learning_rate=2e-3, seed=seed)
    model.learn(steps)
    return lambda observations: model.predict(observations, deterministic=True)[0]


def main(address, run, name):
    def learn(assignment):
        # An agent cannot see its task's equations, so each assignment gets a new one.
        with closing(CoevoVecEnv(ENVIRONMENTS, task=assignment, server=client)) as env:
            return train(env, assignment.steps)

    with connect(address) as client:
        for evaluation in client.work(run, name, learn):
            print(f"round {evaluation.round}, task {evaluation.task_id[:10]}: score {evaluation.score:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
