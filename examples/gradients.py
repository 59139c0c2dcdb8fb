"""Trains a policy for the cart-pole by gradients through its equations: `python gradients.py [UPDATES]`."""

import sys

import torch

import coevo

HORIZON, FORCE = 48, 10
updates = int(sys.argv[1]) if len(sys.argv) > 1 else 100

torch.manual_seed(0)
torch.set_num_threads(1)
step = coevo.array_step("cart-pole")
policy = torch.nn.Sequential(torch.nn.Linear(4, 1, bias=False), torch.nn.Tanh())
optimiser = torch.optim.Adam(policy.parameters(), lr=0.1)
# The task's own reward is constant and so has no slope. This cost is for the tilt, spin, place and speed.
weights = torch.tensor([1.0, 0.1, 0.1, 0.1])

for _ in range(updates):
    states, cost = 0.2 * torch.rand(64, 4) - 0.1, 0.0
    for _ in range(HORIZON):
        states, _, _ = step(states, FORCE * policy(states))
        cost = cost + (weights * states.square()).sum(1).sqrt().mean()
    optimiser.zero_grad()
    cost.backward()
    torch.nn.utils.clip_grad_norm_(policy.parameters(), 1)
    optimiser.step()

with torch.no_grad():
    states, returns, running = 0.1 * torch.rand(100, 4) - 0.05, 0.0, True
    for _ in range(500):
        states, rewards, terminated = step(states, FORCE * policy(states))
        returns, running = returns + rewards * running, running & ~terminated
print(f"mean return: {returns.mean():.0f}")
