"""Errors that a user can cause. Each has a gRPC status code, and a message fit to show as it is."""

import difflib
import errno
from collections.abc import Iterable
from numbers import Integral, Real

MAX_NAME = 200


class CoevoError(Exception):
    """Base of the errors that are reported without a traceback."""


class InvalidArgument(CoevoError, ValueError):
    """The input is malformed, or past a stated limit of size."""


class NotFound(CoevoError, LookupError):
    """The named task, run or record does not exist."""


class Conflict(CoevoError):
    """The request is well formed, but contradicts what is stored."""


class Exhausted(CoevoError):
    """Disk space, streams or another resource has run out."""


class Unavailable(CoevoError):
    """The server, a device or an optional package cannot be reached."""


class Cancelled(CoevoError):
    """The caller no longer wants the result."""


class Unauthenticated(CoevoError):
    """The call lacks a token that the server accepts."""


class PermissionDenied(CoevoError):
    """The call's token is valid, but may not do this."""


class StreamLost(Unavailable):
    """A stream expired or its server went away, and the episodes in progress with it."""


def missing_extra(what: str, extra: str) -> Unavailable:
    """The error for an optional package that is not installed."""
    return Unavailable(f"{what} needs an extra: in coevo's folder, run pip install '.[{extra}]'")


def explained(error: BaseException) -> BaseException:
    """A `CoevoError` for the system's refusal of memory or of a file. Any other error stays as it is."""
    if isinstance(error, MemoryError):
        return Exhausted("out of memory; ask for less at once")
    if isinstance(error, OSError) and error.strerror:
        kind = Exhausted if error.errno in (errno.ENOSPC, errno.EDQUOT) else Unavailable
        return kind(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    return error


def check_count(name: str, value: object, low: int, high: int) -> None:
    """Refuse anything but a whole number in [low, high]."""
    if type(value) is int and low <= value <= high:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InvalidArgument(f"{name} must be a whole number from {low:,} to {high:,}, not {_found(value)}")


def check_number(name: str, value: object, low: float, high: float) -> None:
    """Refuse anything but a number in [low, high]; NaN too."""
    if type(value) is float and low <= value <= high:
        return
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= value <= high:  # type: ignore[operator]
        raise InvalidArgument(f"{name} must be a number from {low:g} to {high:g}, not {_found(value)}")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse anything but one of `choices`, and suggest the nearest."""
    known = list(choices)
    if value not in known:
        near = difflib.get_close_matches(str(value)[:60], known, n=1)
        hint = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(known)}"
        raise InvalidArgument(f"unknown {name} {quote(value)}; {hint}")


def check_task_name(name: object) -> None:
    if not isinstance(name, str) or len(name) > MAX_NAME:
        raise InvalidArgument(f"a task's name must be text of at most {MAX_NAME} characters")


def quote(value: object) -> str:
    """A user's value for a message, cut short because gRPC cannot carry long error text."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _found(value: object) -> str:
    return f"the text {quote(value)}" if isinstance(value, str) else quote(value)
