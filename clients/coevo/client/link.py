"""A gRPC channel, with the one token that may travel on it."""

import time

import grpc

from coevo.wire.local_tokens import LocalToken
from coevo.wire.methods import METHODS
from coevo.wire.secrets import authorization
from coevo.wire.transport import client_options

# Looking at the token's file before each of a burst of calls would slow them.
RECHECK_SECONDS = 0.01


class Link:
    """A server that restarts makes a new token, which needs a new link: the old one may lead elsewhere."""

    def __init__(
        self,
        host: str,
        port: int,
        token: LocalToken | str | None,
        tls: grpc.ChannelCredentials | None,
        patience: float,
    ) -> None:
        options = client_options(host, patience)
        self.local_token, self._checked_at = None, time.monotonic()
        if isinstance(token, LocalToken):
            # Another user may be listening on the other address of localhost.
            options.append(("grpc.default_authority", f"{host}:{port}"))
            self.local_token, host, token = token, token.host, token.token
        self.metadata = authorization(token) if token else ()
        target = f"dns:///{host}:{port}"
        self.channel = (
            grpc.secure_channel(target, tls, options) if tls else grpc.insecure_channel(target, options)
        )
        self.calls: dict[str, grpc.UnaryUnaryMultiCallable[bytes, bytes]] = {
            name: self.channel.unary_unary(method.path) for name, method in METHODS.items()
        }

    def is_to_our_server(self) -> bool:
        """Whether this has the token that a server of this user's made, and that server still runs."""
        if not self.local_token:
            return False
        if (now := time.monotonic()) - self._checked_at > RECHECK_SECONDS:
            if not self.local_token.is_current():
                return False
            self._checked_at = now
        return True
