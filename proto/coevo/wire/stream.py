"""The stream's messages. A step's arrays bypass the codec, which would take longer than the step."""

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.episodes import Batch, Bools, EndedEpisodes
from coevo.core.errors import InvalidArgument
from coevo.v1.episodes_pb2 import PlayResponse
from coevo.wire.codec import encode

_FLOAT = np.dtype("<f4")


def write_floats(values: Floats) -> bytes:
    return values.astype(_FLOAT, copy=False).tobytes()


def read_actions(data: bytes, batch: Batch) -> Floats:
    shape = (len(batch.rewards), batch.action_size)
    if len(data) != (size := _FLOAT.itemsize * shape[0] * shape[1]):
        raise InvalidArgument(f"float32 actions of the shape {shape} take {size:,} bytes, not {len(data):,}")
    return np.ndarray(shape, _FLOAT, data)


def write_batch(batch: Batch, ended: EndedEpisodes | None = None) -> PlayResponse:
    slots, observation_size = batch.observations.shape
    response = PlayResponse(
        slots=slots,
        observation_size=observation_size,
        action_size=batch.action_size,
        observations=write_floats(batch.observations),
        rewards=write_floats(batch.rewards),
        terminated=batch.terminated.tobytes(),
        truncated=batch.truncated.tobytes(),
    )
    if ended:
        encode(response.ended, ended)
    return response


def write_opening(batch: Batch) -> PlayResponse:
    response = write_batch(batch)
    if batch.action_range is not None:
        response.action_range = write_floats(batch.action_range)
    return response


def read_action_range(response: PlayResponse) -> Floats | None:
    return np.frombuffer(response.action_range, _FLOAT).reshape(2, -1) if response.action_range else None


def read_batch(response: PlayResponse) -> tuple[Floats, Floats, Bools, Bools]:
    """The observations, rewards, terminated and truncated flags, as read-only arrays."""
    return (
        np.ndarray((response.slots, response.observation_size), _FLOAT, response.observations),
        np.frombuffer(response.rewards, _FLOAT),
        np.frombuffer(response.terminated, np.bool_),
        np.frombuffer(response.truncated, np.bool_),
    )
