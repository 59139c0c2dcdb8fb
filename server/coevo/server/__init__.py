"""The gRPC server, which generates and serves tasks, scores learners and keeps the record."""

from coevo.server.backups import back_up
from coevo.server.hosting import serve
from coevo.server.security import Security
from coevo.server.streams import StreamLimits

__all__ = ["Security", "StreamLimits", "back_up", "serve"]
