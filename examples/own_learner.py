"""A learner of your own: random search over linear policies. Run it with ADDRESS RUN NAME."""

import sys

import numpy as np

from coevo.client import connect

address, run, name = sys.argv[1:]
random = np.random.default_rng()


def learn(assignment):
    slots = max(2, min(assignment.steps // client.get_task(assignment.task_id).steps, 65_536))
    with client.play([assignment.task_id], slots, name, run=run) as batch:
        batch.reset(seeds=[random.integers(2**53)] * slots)  # Every policy gets the same start.
        weights = random.normal(0, 2, (slots, batch.observations.shape[1], batch.action_size))
        returns = np.zeros(slots)
        while not (batch.terminated | batch.truncated).all():
            batch.step(np.einsum("so,soa->sa", batch.observations, weights))
            returns += batch.rewards
    return lambda observations: observations @ weights[returns.argmax()]


with connect(address) as client:
    for evaluation in client.work(run, name, learn):
        print(f"round {evaluation.round}, task {evaluation.task_id[:10]}: score {evaluation.score:.2f}")
