"""A batch of episodes that runs in the server."""

import weakref
from collections.abc import Sequence
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self, cast

import grpc
from numpy.typing import ArrayLike

from coevo.client.channel import Channel, Disconnected
from coevo.core.episodes import EndedEpisodes, checked_actions, whole_numbers
from coevo.core.errors import check_count
from coevo.core.seeds import MAX_SEED, derive_seed
from coevo.records.results import Evaluation
from coevo.v1.episodes_pb2 import PlayRequest, PlayResponse
from coevo.wire.codec import decode, encode
from coevo.wire.errors import StreamLost
from coevo.wire.stream import read_batch, write_floats

if TYPE_CHECKING:
    from coevo.terrain.scene import Scene


class RemoteBatch:
    """A `Batch` over one stream, for one thread at a time.

    An error from the server ends the stream and its episodes. Resetting every slot then opens a new one.
    """

    def __init__(self, channel: Channel, command: str, opening: dict[str, Any]) -> None:
        self._channel, self._command, self._opening = channel, command, opening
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
        return decode(response.ended) if response.HasField("ended") else None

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
        if self._responses is None and chosen is None and self._command == "training":
            self._opening["seed"] = derive_seed(self._opening["seed"], "reopened")
            self._channel.retry(self._open)
        fresh = None if seeds is None else whole_numbers("seeds", seeds, MAX_SEED).tolist()
        request = _request("reset", slots=chosen, seeds=fresh, task_ids=task_ids, states=states, cut=cut)
        response = self._exchange(request)
        return decode(response.ended) if response.HasField("ended") else None

    def use_tasks(self, task_ids: Sequence[str]) -> None:
        if self._responses is not None:
            self._exchange(_request("use_tasks", task_ids=task_ids))
        self._opening["task_ids"] = task_ids

    def scene(self, slot: int) -> "Scene":
        """What a slot on terrain looks like now."""
        from coevo.terrain.scene import Scene

        check_count("the slot", slot, 0, len(self.rewards) - 1)
        return Scene(**decode(self._exchange(PlayRequest(look=slot)).scene))

    def flush(self) -> int:
        """Wait until every episode that has ended is on disk, and give their number on this stream."""
        return self._exchange(_request("flush")).recorded

    def evaluation(self) -> Evaluation:
        """The record of a stream that was opened for an evaluation, once its episodes have all ended."""
        return cast(Evaluation, decode(self._exchange(_request("flush")).evaluation))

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
        request = _request(self._command, **self._opening)
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        # gRPC's sending thread ends with its iterator, also when a batch is dropped without being closed.
        self._finish = weakref.finalize(self, self._requests.put, None)
        self._finish.atexit = False
        self._responses = self._channel.stream(iter(self._requests.get, None))
        self.action_size = self._send(request).action_size

    def _exchange(self, request: PlayRequest) -> PlayResponse:
        if self._responses is None:
            raise StreamLost("this stream has ended; reset every slot to begin a new one")
        try:
            return self._send(request)
        except Disconnected as error:
            raise _lost(error) from None

    def _send(self, request: PlayRequest) -> PlayResponse:
        try:
            self._requests.put(request.SerializeToString())
            response = PlayResponse.FromString(next(self._responses))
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


def _request(command: str, **fields: Any) -> PlayRequest:
    return cast(PlayRequest, encode(PlayRequest(), {command: fields}))


def _lost(error: Exception) -> Exception:
    if isinstance(error, Disconnected):
        return StreamLost(f"the stream was lost, and its episodes since the last flush may be too: {error}")
    return error
