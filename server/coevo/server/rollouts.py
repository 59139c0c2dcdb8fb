"""Many steps of a stream in one request, for learners that cannot simulate for themselves."""

import numpy as np

from coevo.core.episodes import EndedEpisodes, spanning
from coevo.core.errors import check_count, check_number
from coevo.core.pool import check_cancelled
from coevo.core.seeds import generator
from coevo.records.reports import check_single
from coevo.server.sessions import MAX_STEP_WORK, Session
from coevo.server.shares import SMALL_WORK, wait_turn
from coevo.v1.episodes_pb2 import PlayResponse, Rollout
from coevo.wire import codec, stream

MAX_STEPS = 10_000
MAX_VALUES = 2**24
MAX_NOISE = 100


def roll_out(session: Session, request: Rollout) -> tuple[PlayResponse, list[EndedEpisodes]]:
    """The response, and the episodes that ended."""
    batch, policy = session.batch, codec.POPULATION.decode(request.policy)
    slots, observations = batch.observations.shape
    check_single("a rollout's policy", policy)
    policy.check_fit(observations, batch.action_size)
    most = min(MAX_STEPS, MAX_VALUES // (slots * (observations + batch.action_size)))
    check_count("the steps of a rollout on this stream", request.steps, 1, most)
    check_number("the noise", request.noise, 0, MAX_NOISE)
    check_count(
        "the multiply-adds of the policy in one step", work := slots * policy.weights.size, 1, MAX_STEP_WORK
    )
    if request.steps * (work + session.loader.work) > SMALL_WORK:
        wait_turn()
    random, steps, endings = generator(request.seed, "rollout"), [], []
    for _ in range(request.steps):
        check_cancelled()
        noise = request.noise * random.standard_normal((slots, batch.action_size), np.float32)
        actions = spanning(policy.act(batch.observations)[0] + noise, batch.action_range)
        if ended := batch.step(actions):
            endings.append(ended)
        steps.append(step := stream.write_batch(batch, ended))
        step.actions = stream.write_floats(actions)
    response = stream.write_batch(batch)
    response.steps.extend(steps)
    return response, endings
