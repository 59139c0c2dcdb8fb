"""A learner with memory and no context. It must find out in each trial's first episodes what its actions do.

It imitates the planner, which sees the task that the learner does not. Usage: memory.py [UPDATES]
"""

import sys

import gymnasium
import numpy as np
import torch

from coevo.dynamics import Advisor, Distribution, EndlessTasks
from coevo.dynamics.planning import Resolution
from coevo.dynamics.rewards import simulator_for

STEPS, EPISODES, TRIALS = 40, 3, 32
ACTIONS = torch.linspace(-1, 1, 5)
DISTRIBUTION = Distribution(dt=0.1, steps=STEPS)


class Learner(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.entry, self.memory = torch.nn.Linear(9, 96), torch.nn.GRU(96, 96)
        self.exit = torch.nn.Sequential(torch.nn.Linear(192, 96), torch.nn.ReLU(), torch.nn.Linear(96, 5))

    def forward(self, inputs, memory=None):
        seen = self.entry(inputs).relu()
        remembered, memory = self.memory(seen, memory)
        return self.exit(torch.cat([seen, remembered], -1)), memory


def features(now, before, first):
    """The state, the last action, how the state moved, and that movement times the action."""
    turn = now[:, 0] * before[:, 1] - now[:, 1] * before[:, 0]
    moved = torch.stack([turn, now[:, 2] - before[:, 2]], 1) * (0 if first else 10)
    return torch.cat([now[:, :4], moved, moved * now[:, 3:4], now[:, 5:]], 1)


@torch.no_grad()
def play(learner, envs, options=None):
    """One trial in each environment: the inputs by step, the returns by episode, and the tasks' names."""
    inputs, returns, memory = [], np.zeros((EPISODES, envs.num_envs)), None
    for episode in range(EPISODES):
        now = before = torch.from_numpy(envs.reset(options=options)[0])
        for step in range(STEPS):
            inputs.append(features(now, before, step == 0))
            logits, memory = learner(inputs[-1][None], memory)
            actions = ACTIONS[torch.distributions.Categorical(logits=2 * logits[0]).sample()]
            observations, rewards, _, _, info = envs.step(actions.numpy())
            before, now = now, torch.from_numpy(observations)
            returns[episode] += rewards
    return torch.stack(inputs), returns, info["task_id"]


def shortfalls(task, inputs):
    """By how much each action is worse than the best, in each of a trial's states."""
    states = torch.stack([torch.atan2(inputs[:, 0], inputs[:, 1]), inputs[:, 2]], 1)
    advisor = Advisor(simulator_for(task), Resolution(24, 13, 3, 20))
    values = torch.from_numpy(advisor.advise(states, steps_left=STEPS // 2).values)
    lost = values.amax(1, keepdim=True) - values
    return lost / (lost.amax(1).mean() + 1e-9)


def trials(split, count):
    tasks = EndlessTasks(DISTRIBUTION, split)
    envs = gymnasium.make_vec("coevo.envs:coevo/Dynamics-v0", count, task=tasks, trial=EPISODES)
    envs.reset(seed=0)
    for _ in range(EPISODES - 1):
        envs.reset()  # The next reset begins a trial.
    return tasks, envs


def main(updates=1500):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    learner, (tasks, envs) = Learner(), trials("train", TRIALS)
    optimiser = torch.optim.Adam(learner.parameters())
    for update in range(updates):
        inputs, _, names = play(learner, envs)
        lost = torch.stack([shortfalls(tasks.task(name), inputs[:, at]) for at, name in enumerate(names)], 1)
        wanted = (-5 * lost).softmax(2) * lost.amax(2, keepdim=True).clamp(max=5)
        optimiser.param_groups[0]["lr"] = 4e-3 * min(1, 2 - 2 * update / updates)
        optimiser.zero_grad()
        (-wanted * learner(inputs)[0].log_softmax(2)).sum(2).mean().backward()
        torch.nn.utils.clip_grad_norm_(learner.parameters(), 1)
        optimiser.step()
    # A start matters more than anything learned, so a test trial's episodes share theirs.
    count = 4 * updates + 8
    starts = np.random.default_rng(0).uniform([0, -1], [2 * np.pi, 1], (count, 2))
    _, returns, _ = play(learner, trials("test", count)[1], {"state": starts})
    gains = returns[-1] - returns[0]
    print("Mean return by episode, on test tasks:", *(f"{each:.3f}" for each in returns.mean(axis=1)))
    print(f"The last episode gains {gains.mean():.3f} +- {1.96 * gains.std() / len(gains) ** 0.5:.3f}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
