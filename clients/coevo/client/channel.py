"""Calls through the generated stubs, with retries and batches."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message

from coevo.client.credentials import Credentials
from coevo.client.link import Link
from coevo.core.errors import (
    Cancelled,
    CoevoError,
    InvalidArgument,
    Unauthenticated,
    Unavailable,
    check_number,
)
from coevo.records.reports import MAX_BATCH
from coevo.v1.assignments_pb2 import AttendRequest
from coevo.v1.backups_pb2 import BackUpRequest
from coevo.v1.episodes_pb2 import PlayRequest
from coevo.wire.transport import MAX_MESSAGE_BYTES, REFUSAL, from_status, keep_message_memory, split_address

# Leaves room for the parts of an item that its estimated size does not count.
BATCH_BYTES = MAX_MESSAGE_BYTES // 4
RETRY_SECONDS = 0.1
SHORTEST_PAUSE, LONGEST_PAUSE = 0.005, 0.2
# gRPC tells an unanswered ping from other lost connections only in words.
_UNANSWERED_PING = ("ping timeout", "keepalive timeout", "keepalive watchdog timeout")

# Picks a method from a link's stubs. A retry may have a new link.
type Method[Request, Response] = Callable[[Link], grpc.UnaryUnaryMultiCallable[Request, Response]]

# Where this says yes, no call waits for a server that has gone.
run_is_over: ContextVar[Callable[[], bool]] = ContextVar("run_is_over", default=lambda: False)


class Disconnected(Unavailable):
    """No answer came from the server, as opposed to an error that it sent."""


class Silent(Disconnected):
    """The server has answered no ping for the whole of the client's patience."""


class Channel:
    """Raises the errors of `coevo.core.errors` for gRPC statuses."""

    def __init__(self, address: str, credentials: Credentials, patience: float) -> None:
        self._host, self._port = split_address(address)
        check_number("the patience in seconds", patience, 0, math.inf)
        keep_message_memory()
        self.address, self._credentials, self._patience = address, credentials, patience
        self._answered, self._closed = False, False
        self._tls = credentials.tls(self._host)
        self._link: Link | None = None
        self._linking = threading.Lock()

    def close(self) -> None:
        with self._linking:
            self._closed = True
            if self._link:
                self._link.channel.close()

    def call[Request: Message, Response: Message](
        self, method: Method[Request, Response], request: Request
    ) -> Response:
        if (size := request.ByteSize()) > MAX_MESSAGE_BYTES:
            raise InvalidArgument(f"a request may take at most {MAX_MESSAGE_BYTES:,} bytes, not {size:,}")

        def attempt() -> Response:
            link = self._current_link()
            try:
                return method(link)(request, metadata=link.metadata)
            except grpc.RpcError as error:
                raise self.explain(error) from None

        return self.retry(attempt)

    def play(self, requests: Iterator[PlayRequest]) -> Any:
        """A new call of the stream: an iterator over its responses, which can be cancelled."""
        link = self._current_link()
        return link.episodes.Play(requests, metadata=link.metadata)

    def attend(self) -> tuple[str, Any]:
        """A new worker's id, and the call that must stay open for the server to know that it lives."""
        link = self._current_link()
        call = link.assignments.Attend(AttendRequest(), metadata=link.metadata)
        try:
            return next(call).worker, call
        except grpc.RpcError as error:
            raise self.explain(error) from None

    def retry[Item](self, attempt: Callable[[], Item]) -> Item:
        """Wait for a server that has gone. One that has never answered is more likely a wrong address."""
        deadline = None
        while not self._closed:
            link = self._link
            try:
                result = attempt()
            except Unauthenticated:
                if not self._has_new_token(link):
                    raise
            except Disconnected as error:
                if run_is_over.get()():
                    raise Unavailable(f"the run is over, and {error}") from None
                deadline = deadline or time.monotonic() + self._patience
                if isinstance(error, Silent) or not self._answered or time.monotonic() >= deadline:
                    raise
                time.sleep(RETRY_SECONDS)
            else:
                self._answered = True
                return result
        raise Cancelled("the client is closed")

    def explain(self, error: grpc.RpcError) -> CoevoError:
        code, details = error.code(), error.details() or ""
        refused = REFUSAL[0] in dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
        if refused or self._closed or code not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            return from_status(code, details)
        if any(words in details.lower() for words in _UNANSWERED_PING):
            return Silent(f"the server at {self.address} has stopped answering: {details}")
        hint = "check COEVO_CA and the certificate's name" if self._tls else "one with TLS needs COEVO_CA"
        advice = "" if self._answered or "refused" in details else f" ({hint})"
        return Disconnected(f"the server at {self.address} is unavailable{advice}: {details}")

    def download(self, path: Path) -> None:
        """Write the server's backup to a file, from its start."""
        link = self._current_link()
        try:
            with path.open("wb") as file:
                for part in link.backups.BackUp(BackUpRequest(), metadata=link.metadata):
                    file.write(part.data)
        except grpc.RpcError as error:
            raise self.explain(error) from None

    def _current_link(self) -> Link:
        """The link for a new call. One that is replaced closes with the last of its calls."""
        with self._linking:
            if self._closed:
                raise Cancelled("the client is closed")
            link = self._link
            if link and link.is_to_our_server():
                return link
            if link and not link.local_token and self._answered:
                return link
            found = self._credentials.local_token(self._host, self._port)
            if link and link.local_token and not found:
                # Whoever listens there now may be another user, and is sent nothing.
                raise Disconnected(f"the server at {self.address} is unavailable: it has stopped")
            if found or not link:
                token = found or self._credentials.token
                link = self._link = Link(self._host, self._port, token, self._tls, self._patience)
            return link

    def _has_new_token(self, link: Link | None) -> bool:
        """After a refusal: whether a server has started since `link` was made. If so, link to it."""
        found = self._credentials.local_token(self._host, self._port)
        if not found or (link and link.local_token == found):
            return False
        with self._linking:
            self._link = Link(self._host, self._port, found, self._tls, self._patience)
        return True


def batches[Item](items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """The items in order, in groups that each fit one request, given an item's `size` in bytes."""
    batch: list[Item] = []
    total = 0
    for item in items:
        total += (added := size(item))
        if batch and (len(batch) == MAX_BATCH or total > BATCH_BYTES):
            yield batch
            batch, total = [], added
        batch.append(item)
    if batch:
        yield batch


def pause(since: float) -> None:
    """Sleep before asking again, for a tenth of the wait so far, so that a short wait stays short."""
    time.sleep(min(max((time.monotonic() - since) / 10, SHORTEST_PAUSE), LONGEST_PAUSE))
