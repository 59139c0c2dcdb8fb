"""A learner of your own: random search over linear policies. Run it with ADDRESS RUN NAME."""

import sys

import numpy as np

from coevo.client import connect

STARTS = 10
address, run, name = sys.argv[1:]


def learn(assignment):
    episodes = assignment.steps // client.get_task(assignment.task_id).steps
    policies = np.clip(episodes // STARTS, 1, 5000)
    with client.play([assignment.task_id], policies * STARTS, name, run=run) as batch:
        batch.reset(seeds=np.tile(range(STARTS), policies))  # Every policy gets the same starts.
        weights = np.random.normal(0, 2, (policies, batch.observations.shape[1], batch.action_size))
        returns = np.zeros(policies)
        while not (batch.terminated | batch.truncated).all():
            actions = batch.observations.reshape(policies, STARTS, -1) @ weights
            batch.step(actions.reshape(-1, batch.action_size))
            returns += batch.rewards.reshape(policies, STARTS).sum(axis=1)
    return lambda observations: observations @ weights[returns.argmax()]


with connect(address) as client:
    for evaluation in client.work(run, name, learn):
        print(f"round {evaluation.round}, task {evaluation.task_id[:10]}: score {evaluation.score:.2f}")
