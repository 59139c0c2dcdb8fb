"""EpisodeService: the life of a stream, on the event loop. An idle stream costs no thread."""

import asyncio
import logging
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc

from coevo.core.errors import Conflict, Exhausted, InvalidArgument, StreamLost, check_count, check_number
from coevo.server.attendance import Attendance
from coevo.server.callers import Callers, caller
from coevo.server.calls import Context, Later, refuse
from coevo.server.examination import Entry
from coevo.server.presence import Attendant
from coevo.server.recording import Ledger, Recorder
from coevo.server.rollouts import roll_out
from coevo.server.sessions import Session, Sessions
from coevo.server.shares import SMALL_WORK, share, wait_turn
from coevo.v1.episodes_pb2 import PlayRequest, PlayResponse, ReportEpisodesRequest, ReportEpisodesResponse
from coevo.wire import stream
from coevo.wire.codec import decode, encode, parse_request
from coevo.wire.limits import CALLER_MEBIBYTES, IDLE_SECONDS, MAX_STREAMS

# A step of up to this many multiply-adds takes less time than handing it to a thread.
INLINE_WORK = 1_500_000

_log = logging.getLogger("coevo.server")


@dataclass(frozen=True)
class StreamLimits:
    """The most streams that may be open, and the seconds after which a silent one is closed.

    One caller's streams and waiting requests may take so many `mebibytes`.
    """

    streams: int = MAX_STREAMS
    idle_seconds: float = IDLE_SECONDS
    mebibytes: int = CALLER_MEBIBYTES

    def __post_init__(self) -> None:
        check_count("the most streams", self.streams, 1, 10**6)
        check_number("the idle time in seconds", self.idle_seconds, 0.01, 10**7)
        check_count("a caller's memory in MiB", self.mebibytes, 1, 2**30)


class EpisodeService:
    def __init__(
        self,
        sessions: Sessions,
        recorder: Recorder,
        attendance: Attendance,
        callers: Callers,
        limits: StreamLimits,
    ) -> None:
        self.sessions, self.recorder, self.callers, self.limits = sessions, recorder, callers, limits
        self.attendance = attendance
        # Apart from the other work, which is cancelled when the server stops.
        self._closing = ThreadPoolExecutor(2, "coevo-close")
        self._turns = asyncio.Lock()
        self._open: dict[_Stream, asyncio.Task[Any] | None] = {}

    def close(self) -> None:
        """Wait until the evaluations that learners left are scored."""
        self._closing.shutdown()

    async def close_entry(self, entry: Entry) -> None:
        if not entry.evaluation:
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._closing, entry.close))

    async def Play(self, requests: object, context: Context) -> None:
        try:
            opened = _Stream(self, context)
            self._make_room(opened)
            self._open[opened] = asyncio.current_task()
            try:
                await opened.serve()
            finally:
                del self._open[opened]
        except Exception as error:
            # A caller that has gone is no fault, and cannot be told anything.
            if not context.done():
                with suppress(grpc.aio.InternalError):
                    await refuse(context, "Play", error)

    def ReportEpisodes(self, request: ReportEpisodesRequest, _: object) -> Later[ReportEpisodesResponse]:
        delivery = self.sessions.reported(request)
        self.attendance.renew(delivery.origin.run, delivery.origin.learner)
        return Later(self.recorder.submit(delivery), lambda _: ReportEpisodesResponse())

    def holders(self) -> list[Attendant]:
        """Who holds each open stream. Any thread may ask."""
        return [each.holder for each in list(self._open) if each.holder]

    def _make_room(self, new: _Stream) -> None:
        """When all are in use, the caller that holds far more than this one gives up its longest silent."""
        if len(self._open) < self.limits.streams:
            return
        staying = [each for each in self._open if not each.displaced]
        if len(staying) < self.limits.streams:
            return
        held = Counter(each.share for each in staying)
        [(greediest, most)] = held.most_common(1)
        if most <= held[new.share] + 1:
            raise Exhausted(f"the server's {self.limits.streams:,} streams are all in use; close some")
        min((each for each in staying if each.share is greediest), key=lambda each: each.heard).displace()

    async def take_turn(self) -> None:
        """Let one stream through in each pass of the event loop: any other call needs several passes."""
        if len(self._open) > 1:
            async with self._turns:
                await asyncio.sleep(0)

    async def drain(self) -> None:
        """End the streams that are left, so that each hands its episodes to the recorder."""
        tasks = [task for task in self._open.values() if task]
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
        self._caller, self.share, self._size = caller.get(), share.get(), 0
        self.heard, self.displaced = asyncio.get_running_loop().time(), False
        self.holder: Attendant | None = None

    def displace(self) -> None:
        """End the stream now if it is silent, or else once its step is answered."""
        self.displaced, self._idle_seconds = True, 0
        if self._idle.when() is not None and not self._idle.expired():
            self._idle.reschedule(0)

    async def serve(self) -> None:
        try:
            async with self._idle:
                if opening := await self._read():
                    await self._open(opening)
                    try:
                        self._measure()
                        await self._converse()
                    finally:
                        self.share.hold(-self._size)
                        self._ledger.deliver()
                        _log.info(
                            "stream %.8s closed after %d training episodes", self._id, self._ledger.ended
                        )
                        if not self._idle.expired():
                            self._idle.reschedule(None)
                        if self._entry:
                            await self._service.close_entry(self._entry)
        except TimeoutError:
            if self.displaced:
                raise StreamLost(
                    "all streams were in use and this caller held the most, so one was closed"
                ) from None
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
        self.holder = self._session.origin.learner, self._session.origin.run
        self._ledger = Ledger(self._service.recorder, self._id, self._session.origin)
        _log.info(
            "stream %.8s opened by %r from %s for %s, with %d slots",
            *(self._id, self._session.origin.learner, self._context.peer()),
            *(request.WhichOneof("command"), len(self._session.batch.rewards)),
        )

    def _measure(self) -> None:
        self.share.hold((size := self._session.size) - self._size)
        self._size = size

    async def _converse(self) -> None:
        clock, response = asyncio.get_running_loop().time, stream.write_opening(self._session.batch)
        while True:
            self.heard = clock()
            self._idle.reschedule(self.heard + self._idle_seconds)
            await self._context.write(response)
            request = await self._read()
            self._idle.reschedule(None)
            if not request:
                return await self._ledger.flush()
            self._service.callers.check_unrevoked(self._caller)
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
            if session.origin.starts_seed is not None:
                raise Conflict("a contest's evaluation shows only the observations")
            response = stream.write_batch(batch)
            encode(response.scene, vars(session.family.scene(batch, request.look)))
            return response
        if command not in ("reset", "use_tasks", "rollout"):
            raise InvalidArgument(
                "an open stream takes `actions`, `rollout`, `reset`, `use_tasks`, `look` or `flush`"
            )
        if self._entry and command == "rollout":
            raise Conflict("an evaluation takes no rollout; to evaluate a policy, call EvaluatePolicy")
        if self._entry:
            raise Conflict("an evaluation's task and starts are the server's choice, and cannot be changed")
        if command == "rollout":
            response, endings = await self._work(partial(roll_out, session, request.rollout))
            for each in endings:
                await self._ledger.add(each)
            return response
        if command == "use_tasks":
            await self._work(partial(batch.use_tasks, **decode(request.use_tasks)))
            self._measure()
            return stream.write_batch(batch)
        fields = decode(request.reset)
        fields |= {name: fields[name] or None for name in ("slots", "seeds")}
        if ended := await self._work(partial(batch.reset, **fields)):
            await self._ledger.add(ended)
        self._measure()
        return stream.write_batch(batch, ended)

    async def _step(self, data: bytes, session: Session) -> PlayResponse:
        batch, entry = session.batch, self._entry
        step = partial((entry or batch).step, stream.read_actions(data, batch))
        ended = step() if session.loader.work <= INLINE_WORK else await self._work(step, session.loader.work)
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

    async def _work[Result](self, function: Callable[[], Result], size: int = 0) -> Result:
        def in_turn() -> Result:
            wait_turn()
            return function()

        self._idle.reschedule(None)
        return await self.share.run("work", in_turn if size > SMALL_WORK else function)
