"""A gRPC channel, with the one token that may travel on it."""

import grpc

from coevo.wire.local_tokens import LocalToken
from coevo.wire.methods import METHODS
from coevo.wire.secrets import authorization
from coevo.wire.transport import client_options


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
        self.local_token = None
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
