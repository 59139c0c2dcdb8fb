"""REINFORCE in plain torch, on Gymnasium's batched cart-pole: `python torch_loop.py [UPDATES]`."""

import sys

import gymnasium
import numpy as np
import torch

import coevo
from coevo.envs import VectorCurriculumWrapper

SPACE = {"parameters": {"gravity": {"low": 1, "high": 60, "easy": 1}}, "score": {"low": 0, "high": 200}}
HORIZON, DISCOUNT = 64, 0.97
updates = int(sys.argv[1]) if len(sys.argv) > 1 else 200

torch.manual_seed(0)
torch.set_num_threads(1)
policy = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Tanh(), torch.nn.Linear(32, 2))
optimiser = torch.optim.Adam(policy.parameters(), lr=0.02)

with coevo.curriculum(SPACE, run="reinforce") as curriculum:
    envs = VectorCurriculumWrapper(gymnasium.make_vec("CartPole-v1", 32, max_episode_steps=200), curriculum)
    observations, _ = envs.reset(seed=0)
    for _ in range(updates):
        log_chances, falls = [], []
        for _ in range(HORIZON):
            choice = torch.distributions.Categorical(logits=policy(torch.from_numpy(observations)))
            actions = choice.sample()
            observations, _, fell, _, _ = envs.step(actions.numpy())
            log_chances.append(choice.log_prob(actions))
            falls.append(fell)
        costs = np.array(falls, np.float32)
        for step in reversed(range(HORIZON - 1)):
            costs[step] = np.maximum(costs[step], DISCOUNT * costs[step + 1])
        optimiser.zero_grad()
        (torch.stack(log_chances) * torch.from_numpy(costs - costs.mean())).mean().backward()
        optimiser.step()
    print(f"mean gravity now taught: {np.mean([trial.parameters['gravity'] for trial in envs.trials]):.1f}")
