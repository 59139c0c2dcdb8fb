"""Errors that only a connection can cause."""

from coevo.core.errors import CoevoError, Unavailable


class Unauthenticated(CoevoError):
    """The call lacks the server's token."""


class StreamLost(Unavailable):
    """A stream expired or its server went away, and the episodes in progress with it."""
