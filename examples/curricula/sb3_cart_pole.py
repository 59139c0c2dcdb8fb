"""Stable-Baselines3's PPO under a curriculum: `python sb3_cart_pole.py [STEPS]`."""

import sys

import gymnasium
import torch
from stable_baselines3 import PPO

import coevo
from coevo.envs import CurriculumWrapper
from coevo.envs.sb3 import make_curriculum_env

SPACE = {
    "parameters": {
        "gravity": {"low": 1, "high": 60, "easy": 1},
        "force_mag": {"low": 2, "high": 40, "log": True},
    },
    "score": {"low": 0, "high": 500},
}
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
torch.set_num_threads(1)

with coevo.curriculum(SPACE, run="cart-pole") as curriculum:
    envs = make_curriculum_env("CartPole-v1", curriculum, n_envs=8)
    model = PPO("MlpPolicy", envs, n_steps=128, seed=0, device="cpu").learn(steps)
    test = CurriculumWrapper(gymnasium.make("CartPole-v1"), curriculum)
    returns = test.evaluate(lambda observation: model.predict(observation, deterministic=True)[0])
print(f"mean held-out return: {returns.mean():.0f}")
