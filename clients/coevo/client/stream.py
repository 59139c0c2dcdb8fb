"""A batch of episodes that runs in the server."""

import weakref
from collections.abc import Sequence
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self

import grpc
from numpy.typing import ArrayLike

from coevo.client.channel import Channel, Disconnected
from coevo.core.episodes import EndedEpisodes, checked_actions, whole_numbers
from coevo.core.errors import StreamLost, check_count
from coevo.core.seeds import MAX_SEED, derive_seed
from coevo.records.results import Evaluation
from coevo.v1.episodes_pb2 import Flush, PlayRequest, PlayResponse, Reset, UseTasks
from coevo.v1.values_pb2 import FloatArray
from coevo.wire.codec import ENDED, EVALUATION, build, build_array, decode
from coevo.wire.stream import read_action_range, read_batch, write_floats

if TYPE_CHECKING:
    from coevo.terrain.scene import Scene


class RemoteBatch:
    """A `Batch` over one stream, for one thread at a time.

    An error from the server ends the stream and its episodes. Resetting every slot then opens a new one.
    """

    def __init__(self, channel: Channel, opening: PlayRequest) -> None:
        self._channel, self._opening = channel, opening
        self._responses: Any = None
        channel.retry(self._open)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def closed(self) -> bool:
        """Whether the stream has ended, by `close` or by an error."""
        return self._responses is None

    def step(self, actions: ArrayLike) -> EndedEpisodes | None:
        values = checked_actions(actions, len(self.rewards), self.action_size)
        response = self._exchange(PlayRequest(actions=write_floats(values)))
        return ENDED.decode(response.ended) if response.HasField("ended") else None

    def reset(
        self,
        slots: ArrayLike | None = None,
        seeds: ArrayLike | None = None,
        task_ids: Sequence[str] = (),
        states: ArrayLike | None = None,
        cut: bool = False,
    ) -> EndedEpisodes | None:
        chosen = None if slots is None else whole_numbers("slots", slots, len(self.rewards) - 1).tolist()
        if chosen == []:
            return None  # On the wire, no slots would mean all.
        if self._responses is None and chosen is None and self._opening.HasField("training"):
            self._opening.training.seed = derive_seed(self._opening.training.seed, "reopened")
            self._channel.retry(self._open)
        fresh = None if seeds is None else whole_numbers("seeds", seeds, MAX_SEED).tolist()
        starts = build_array(FloatArray, "states", states)
        reset = build(Reset, slots=chosen, seeds=fresh, task_ids=task_ids, states=starts, cut=cut)
        response = self._exchange(PlayRequest(reset=reset))
        return ENDED.decode(response.ended) if response.HasField("ended") else None

    def use_tasks(self, task_ids: Sequence[str]) -> None:
        tasks = build(UseTasks, task_ids=task_ids)
        if self._responses is not None:
            self._exchange(PlayRequest(use_tasks=tasks))
        if self._opening.HasField("training"):
            self._opening.training.task_ids[:] = tasks.task_ids

    def scene(self, slot: int) -> Scene:
        """What a slot on terrain looks like now."""
        from coevo.terrain.scene import Scene

        check_count("the slot", slot, 0, len(self.rewards) - 1)
        return Scene(**decode(self._exchange(PlayRequest(look=slot)).scene))

    def flush(self) -> int:
        """Wait until every episode that has ended is on disk, and give their number on this stream."""
        return self._exchange(PlayRequest(flush=Flush())).recorded

    def evaluation(self) -> Evaluation:
        """The record of a stream that was opened for an evaluation, once its episodes have all ended."""
        return EVALUATION.decode(self._exchange(PlayRequest(flush=Flush())).evaluation)

    def close(self) -> None:
        """End the stream. Unless this raises, or the stream was lost before, its episodes are on disk."""
        responses, self._responses = self._responses, None
        if responses is not None:
            self._finish()
            try:
                next(responses, None)
            except grpc.RpcError as error:
                raise _lost(self._channel.explain(error)) from None

    def _open(self) -> None:
        self._requests: SimpleQueue[PlayRequest | None] = SimpleQueue()
        # gRPC's sending thread ends with its iterator, also when a batch is dropped without being closed.
        self._finish = weakref.finalize(self, self._requests.put, None)
        self._finish.atexit = False
        self._responses = self._channel.play(iter(self._requests.get, None))
        opened = self._send(self._opening)
        self.action_size, self.action_range = opened.action_size, read_action_range(opened)

    def _exchange(self, request: PlayRequest) -> PlayResponse:
        if self._responses is None:
            raise StreamLost("this stream has ended; reset every slot to begin a new one")
        try:
            return self._send(request)
        except Disconnected as error:
            raise _lost(error) from None

    def _send(self, request: PlayRequest) -> PlayResponse:
        try:
            self._requests.put(request)
            response: PlayResponse = next(self._responses)
        except BaseException as error:
            # After Ctrl-C too, or each later request would get the response to the one before.
            self._responses.cancel()
            self._responses = None
            self._finish()
            if isinstance(error, grpc.RpcError):
                raise self._channel.explain(error) from None
            raise
        self.observations, self.rewards, self.terminated, self.truncated = read_batch(response)
        return response


def _lost(error: Exception) -> Exception:
    if isinstance(error, Disconnected):
        return StreamLost(f"the stream was lost, and its episodes since the last flush may be too: {error}")
    return error
