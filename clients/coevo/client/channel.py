"""Calls by method name over one gRPC channel, with batches and pages."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import grpc

from coevo.core.errors import Unavailable
from coevo.records.reports import MAX_BATCH
from coevo.wire.methods import METHODS
from coevo.wire.transport import CLIENT_OPTIONS, MAX_MESSAGE_BYTES, from_status, split_address

# Leaves room for the parts of an item that its estimated size does not count.
BATCH_BYTES = MAX_MESSAGE_BYTES // 4

Item = TypeVar("Item")


class Channel:
    """Raises the errors of `coevo.core.errors` for gRPC statuses."""

    def __init__(self, address: str) -> None:
        host, port = split_address(address)
        self.address = address
        self._channel = grpc.insecure_channel(f"dns:///{host}:{port}", CLIENT_OPTIONS)
        self._calls: dict[str, grpc.UnaryUnaryMultiCallable[bytes, bytes]] = {
            name: self._channel.unary_unary(method.path) for name, method in METHODS.items()
        }

    def close(self) -> None:
        self._channel.close()

    def call(self, method: str, /, **arguments: Any) -> Any:
        request = METHODS[method].write_request(arguments)
        try:
            response = self._calls[method](request)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                raise Unavailable(f"the server at {self.address} is unavailable: {error.details()}") from None
            raise from_status(error.code(), error.details() or "") from None
        return METHODS[method].read_response(response)

    def pages(self, method: str, /, **filters: Any) -> Iterator[Any]:
        token = ""
        while True:
            records, token = self.call(method, page_size=MAX_BATCH, page_token=token, **filters)
            yield from records
            if not token:
                return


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
