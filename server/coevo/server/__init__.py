"""The gRPC server, which generates and serves tasks, scores learners and keeps the record."""

from coevo.server.hosting import serve

__all__ = ["serve"]
