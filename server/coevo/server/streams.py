"""EpisodeService: the life of a stream, on the event loop. An idle stream costs no thread."""

import asyncio
import logging
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc

from coevo.core.errors import Conflict, Exhausted, InvalidArgument, StreamLost, check_count, check_number
from coevo.server.attendance import Attendance
from coevo.server.calls import Context, on_thread, refuse
from coevo.server.examination import Entry
from coevo.server.recording import Ledger, Recorder
from coevo.server.sessions import Session, Sessions
from coevo.v1.episodes_pb2 import PlayRequest, PlayResponse
from coevo.wire import stream
from coevo.wire.codec import decode, encode, parse_request
from coevo.wire.limits import IDLE_SECONDS, MAX_STREAMS

# A step of up to this many multiply-adds takes less time than handing it to a thread.
INLINE_WORK = 1_500_000

_log = logging.getLogger("coevo.server")


@dataclass(frozen=True)
class StreamLimits:
    """The most streams that may be open, and the seconds after which a silent one is closed."""

    streams: int = MAX_STREAMS
    idle_seconds: float = IDLE_SECONDS

    def __post_init__(self) -> None:
        check_count("the most streams", self.streams, 1, 10**6)
        check_number("the idle time in seconds", self.idle_seconds, 0.01, 10**7)


class EpisodeService:
    def __init__(
        self,
        sessions: Sessions,
        recorder: Recorder,
        attendance: Attendance,
        executor: Executor,
        limits: StreamLimits,
    ) -> None:
        self.sessions, self.recorder, self.executor, self.limits = sessions, recorder, executor, limits
        self.attendance = attendance
        # Apart from the other work, which is cancelled when the server stops.
        self._closing = ThreadPoolExecutor(2, "coevo-close")
        self._turns = asyncio.Lock()
        self._open: set[asyncio.Task[Any] | None] = set()

    def close(self) -> None:
        """Wait until the evaluations that learners left are scored."""
        self._closing.shutdown()

    async def close_entry(self, entry: Entry) -> None:
        if not entry.evaluation:
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._closing, entry.close))

    async def Play(self, requests: object, context: Context) -> None:
        try:
            if len(self._open) >= self.limits.streams:
                raise Exhausted(f"the server's {self.limits.streams:,} streams are all in use; close some")
            self._open.add(asyncio.current_task())
            try:
                await _Stream(self, context).serve()
            finally:
                self._open.remove(asyncio.current_task())
        except Exception as error:
            # A caller that has gone is no fault, and cannot be told anything.
            if not context.done():
                with suppress(grpc.aio.InternalError):
                    await refuse(context, "Play", error)

    async def take_turn(self) -> None:
        """Let one stream through in each pass of the event loop: any other call needs several passes."""
        if len(self._open) > 1:
            async with self._turns:
                await asyncio.sleep(0)

    async def drain(self) -> None:
        """End the streams that are left, so that each hands its episodes to the recorder."""
        tasks = [task for task in self._open if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class _Stream:
    def __init__(self, service: EpisodeService, context: Context) -> None:
        self._service, self._context = service, context
        self._idle_seconds = service.limits.idle_seconds
        self._idle = asyncio.timeout(self._idle_seconds)
        self._id = uuid.uuid4().hex
        self._entry: Entry | None = None

    async def serve(self) -> None:
        try:
            async with self._idle:
                if opening := await self._read():
                    await self._open(opening)
                    try:
                        await self._converse()
                    finally:
                        self._ledger.deliver()
                        _log.info(
                            "stream %.8s closed after %d training episodes", self._id, self._ledger.ended
                        )
                        if self._entry:
                            await self._service.close_entry(self._entry)
        except TimeoutError:
            raise StreamLost(f"the stream expired after {self._idle_seconds:g} idle seconds") from None
        except grpc.aio.InternalError:
            _log.info("stream %.8s lost its caller", self._id)

    async def _read(self) -> PlayRequest | None:
        data = await self._context.read()
        return parse_request(PlayRequest.FromString, data, "Play") if isinstance(data, bytes) else None

    async def _open(self, request: PlayRequest) -> None:
        sessions = self._service.sessions
        if request.HasField("training"):
            self._session = await self._work(partial(sessions.training, request.training))
        elif request.HasField("examination"):
            self._session, self._entry = await self._work(partial(sessions.entry, request.examination))
        else:
            raise InvalidArgument("a stream's first request must be `training` or `examination`")
        self._ledger = Ledger(self._service.recorder, self._id, self._session.origin)
        _log.info(
            "stream %.8s opened by %r from %s for %s, with %d slots",
            *(self._id, self._session.origin.learner, self._context.peer()),
            *(request.WhichOneof("command"), len(self._session.batch.rewards)),
        )

    async def _converse(self) -> None:
        clock, response = asyncio.get_running_loop().time, stream.write_opening(self._session.batch)
        while True:
            self._idle.reschedule(clock() + self._idle_seconds)
            await self._context.write(response)
            request = await self._read()
            self._idle.reschedule(None)
            if not request:
                return await self._ledger.flush()
            self._service.attendance.renew(self._session.origin.run, self._session.origin.learner)
            await self._service.take_turn()
            response = await self._answer(request, self._session)

    async def _answer(self, request: PlayRequest, session: Session) -> PlayResponse:
        command, batch = request.WhichOneof("command"), session.batch
        if command == "actions":
            return await self._step(request.actions, session)
        if command == "flush":
            return await self._flush()
        if command == "look":
            response = stream.write_batch(batch)
            encode(response.scene, vars(session.family.scene(batch, request.look)))
            return response
        if command not in ("reset", "use_tasks"):
            raise InvalidArgument("an open stream takes `actions`, `reset`, `use_tasks`, `look` or `flush`")
        if self._entry:
            raise Conflict("an evaluation's task and starts are the server's choice, and cannot be changed")
        if command == "use_tasks":
            await self._work(partial(batch.use_tasks, **decode(request.use_tasks)))
            return stream.write_batch(batch)
        fields = decode(request.reset)
        fields |= {name: fields[name] or None for name in ("slots", "seeds")}
        if ended := await self._work(partial(batch.reset, **fields)):
            await self._ledger.add(ended)
        return stream.write_batch(batch, ended)

    async def _step(self, data: bytes, session: Session) -> PlayResponse:
        batch, entry = session.batch, self._entry
        step = partial((entry or batch).step, stream.read_actions(data, batch))
        ended = step() if session.loader.work <= INLINE_WORK else await self._work(step)
        if entry:
            if entry.due:
                await self._work(entry.record)
        elif ended:
            await self._ledger.add(ended)
        return stream.write_batch(batch, ended)

    async def _flush(self) -> PlayResponse:
        response, entry = stream.write_batch(self._session.batch), self._entry
        if not entry:
            await self._ledger.flush()
            response.recorded = self._ledger.recorded
        elif entry.evaluation:
            encode(response.evaluation, entry.evaluation)
            response.recorded = response.slots
        else:
            raise Conflict(
                f"the evaluation is not complete: {entry.examination.running} episodes are running"
            )
        return response

    async def _work[Result](self, function: Callable[[], Result]) -> Result:
        self._idle.reschedule(None)
        return await on_thread(self._service.executor, function)
