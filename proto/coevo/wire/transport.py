"""Addresses, channel settings and status codes, for both ends together."""

import ipaddress
import re

from grpc import StatusCode

from coevo.core import errors

MAX_MESSAGE_BYTES = 128 * 2**20
# Status text travels percent-encoded in 8 KiB of metadata; past that, gRPC changes the status code.
MAX_ERROR_BYTES = 2500
# The seconds between pings. They keep a quiet connection open, and show whether the other end is there.
SHORTEST_PING_INTERVAL, LONGEST_PING_INTERVAL = 0.5, 60.0
# However small a client's patience, a busy machine gets this many seconds to answer a ping.
SHORTEST_SILENCE = 2.0
LONGEST_CONNECTING = 20.0
# Trails the server's own errors, which tells them from a lost connection with the same status code.
REFUSAL = ("coevo-refusal", "1")

_SHARED_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.http2.max_pings_without_data", 0),
    # A fixed, wide window: probing for one adds pings to a stream's steps, and a third to their time.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 * 2**20),
    ("grpc.http2.max_frame_size", 4 * 2**20),
)

_CODES: dict[type[errors.CoevoError], StatusCode] = {
    errors.InvalidArgument: StatusCode.INVALID_ARGUMENT,
    errors.NotFound: StatusCode.NOT_FOUND,
    errors.Conflict: StatusCode.FAILED_PRECONDITION,
    errors.Exhausted: StatusCode.RESOURCE_EXHAUSTED,
    errors.Unauthenticated: StatusCode.UNAUTHENTICATED,
    errors.PermissionDenied: StatusCode.PERMISSION_DENIED,
    errors.StreamLost: StatusCode.ABORTED,
    errors.Unavailable: StatusCode.UNAVAILABLE,
    errors.Cancelled: StatusCode.CANCELLED,
    errors.CoevoError: StatusCode.INTERNAL,
}
_ERRORS = {code: error for error, code in _CODES.items()}


def client_options(host: str, patience: float) -> list[tuple[str, int | str]]:
    """Calls fail once the server has left a ping unanswered for `patience` seconds.

    gRPC's own threads answer pings, so a server that is only computing is never taken for a frozen one.
    """
    silence = max(patience, SHORTEST_SILENCE)
    return [
        *_SHARED_OPTIONS,
        *_keepalive(silence),
        ("grpc.enable_http_proxy", int(not is_loopback(host))),
        # A new connection must not inherit the back-off of an earlier one to the same address.
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        # Despite its name, this is the time that one attempt to connect may take.
        ("grpc.min_reconnect_backoff_ms", _milliseconds(min(silence, LONGEST_CONNECTING))),
        # The client retries for itself; gRPC's own retries would keep a copy of what a stream sends.
        ("grpc.enable_retries", 0),
    ]


def server_options(idle_seconds: float) -> list[tuple[str, int | str]]:
    """A suspended client answers no ping, yet its connection must outlast its streams' idle limit."""
    return [
        *_SHARED_OPTIONS,
        *_keepalive(idle_seconds + LONGEST_PING_INTERVAL),
        ("grpc.so_reuseport", 0),
        ("grpc.http2.min_ping_interval_without_data_ms", _milliseconds(SHORTEST_PING_INTERVAL / 2)),
    ]


def _keepalive(silence: float) -> list[tuple[str, int]]:
    interval = min(max(silence / 2, SHORTEST_PING_INTERVAL), LONGEST_PING_INTERVAL)
    return [
        ("grpc.keepalive_time_ms", _milliseconds(interval)),
        # The earlier of these two ends the connection.
        ("grpc.keepalive_timeout_ms", _milliseconds(silence)),
        ("grpc.http2.ping_timeout_ms", _milliseconds(silence)),
    ]


def _milliseconds(seconds: float) -> int:
    return int(min(1000 * seconds, 2**31 - 1))


def to_status(error: errors.CoevoError) -> tuple[StatusCode, str]:
    """The status code and text that stand for an error."""
    code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
    return code, str(error).encode(errors="replace")[:MAX_ERROR_BYTES].decode(errors="ignore")


def from_status(code: StatusCode, text: str) -> errors.CoevoError:
    """The error that a status stands for."""
    return _ERRORS[code](text) if code in _ERRORS else errors.CoevoError(f"{code.name}: {text}")


def split_address(address: str) -> tuple[str, int]:
    """The host and port of HOST:PORT. An IPv6 host keeps its brackets."""
    match = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", address, re.ASCII)
    if not match or int(match[2]) > 65535:
        raise errors.InvalidArgument(
            f"an address is HOST:PORT, such as 127.0.0.1:50051, not {errors.quote(address)}"
        )
    return match[1], int(match[2])


def is_loopback(host: str) -> bool:
    """Whether a host is this machine's own, judged without looking a name up."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def keep_message_memory() -> None:
    """Let glibc reuse the memory of large messages, instead of faulting it in again for each.

    It keeps blocks up to the size of the largest that has been freed. This one is never touched.
    """
    bytes(16 * 2**20)
