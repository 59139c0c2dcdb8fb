"""Calls by method name over one gRPC channel, with retries, batches and pages."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import grpc

from coevo.client.credentials import Credentials
from coevo.core.errors import Cancelled, CoevoError, Unavailable, check_number
from coevo.records.reports import MAX_BATCH
from coevo.wire.methods import BACK_UP, METHODS
from coevo.wire.stream import METHOD, SERVICE
from coevo.wire.transport import (
    CLIENT_OPTIONS,
    MAX_MESSAGE_BYTES,
    REFUSAL,
    from_status,
    keep_message_memory,
    split_address,
)

# Leaves room for the parts of an item that its estimated size does not count.
BATCH_BYTES = MAX_MESSAGE_BYTES // 4
RETRY_SECONDS = 0.1
SHORTEST_PAUSE, LONGEST_PAUSE = 0.005, 0.2

Item = TypeVar("Item")


class Disconnected(Unavailable):
    """No answer came from the server, as opposed to an error that it sent."""


class Channel:
    """Raises the errors of `coevo.core.errors` for gRPC statuses."""

    def __init__(self, address: str, credentials: Credentials, patience: float) -> None:
        host, port = split_address(address)
        check_number("the patience in seconds", patience, 0, math.inf)
        keep_message_memory()
        self.address, self._patience = address, patience
        self._metadata, self._answered, self._closed = credentials.metadata(), False, False
        target, tls = f"dns:///{host}:{port}", credentials.tls(host)
        self._advice = "check COEVO_CA and the certificate's name" if tls else "one with TLS needs COEVO_CA"
        self._channel = (
            grpc.secure_channel(target, tls, CLIENT_OPTIONS)
            if tls
            else grpc.insecure_channel(target, CLIENT_OPTIONS)
        )
        self._calls: dict[str, grpc.UnaryUnaryMultiCallable[bytes, bytes]] = {
            name: self._channel.unary_unary(method.path) for name, method in METHODS.items()
        }

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def call(self, method: str, /, **arguments: Any) -> Any:
        request = METHODS[method].write_request(arguments)

        def attempt() -> bytes:
            try:
                return self._calls[method](request, metadata=self._metadata)
            except grpc.RpcError as error:
                raise self.explain(error) from None

        return METHODS[method].read_response(self.retry(attempt))

    def stream(self, requests: Iterator[bytes]) -> Any:
        """A new call of the stream: an iterator over its responses, which can be cancelled."""
        play: grpc.StreamStreamMultiCallable[bytes, bytes] = self._channel.stream_stream(
            f"/{SERVICE}/{METHOD}"
        )
        return play(requests, metadata=self._metadata)

    def retry(self, attempt: Callable[[], Item]) -> Item:
        """Wait for a server that has gone. One that has never answered is more likely a wrong address."""
        deadline = None
        while not self._closed:
            try:
                result = attempt()
            except Disconnected:
                deadline = deadline or time.monotonic() + self._patience
                if not self._answered or time.monotonic() >= deadline:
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
        advice = "" if self._answered or "refused" in details else f" ({self._advice})"
        return Disconnected(f"the server at {self.address} is unavailable{advice}: {details}")

    def pages(self, method: str, /, limit: float = math.inf, **filters: Any) -> Iterator[Any]:
        token = ""
        while limit:
            records, token = self.call(method, page_size=min(limit, MAX_BATCH), page_token=token, **filters)
            yield from records
            limit -= len(records)
            if not token:
                return

    def download(self, path: Path) -> None:
        """Write the server's backup to a file, from its start."""
        back_up: grpc.UnaryStreamMultiCallable[bytes, bytes] = self._channel.unary_stream(
            BACK_UP.path, response_deserializer=BACK_UP.read_response
        )
        try:
            with path.open("wb") as file:
                file.writelines(back_up(b"", metadata=self._metadata))
        except grpc.RpcError as error:
            raise self.explain(error) from None


def batches(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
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
