"""TLS, and the token that every call must bring."""

import hmac
import os
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from coevo.core.errors import InvalidArgument, Unauthenticated, quote
from coevo.server.calls import Context, refuse
from coevo.wire.secrets import check_token, read_file
from coevo.wire.transport import is_loopback

# Load balancers and gRPC's own health checking ask without credentials, and learn nothing else.
_OPEN_SERVICE = "/grpc.health.v1.Health/"


@dataclass(frozen=True)
class Security:
    """PEM files of a certificate chain and its key, and a bearer token. Beyond loopback, all are needed.

    Without a token, the server makes one, which only the same user's clients can find.
    """

    certificate: str | Path | None = None
    key: str | Path | None = None
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if (self.certificate is None) != (self.key is None):
            raise InvalidArgument("TLS needs both a certificate and its key")
        if self.token is not None:
            check_token(self.token)

    def check_host(self, host: str) -> None:
        if not is_loopback(host) and not (self.certificate and self.token):
            raise InvalidArgument(
                f"{quote(host)} is not loopback (127.0.0.1), so listening there needs TLS and a token: "
                "give --tls-cert, --tls-key, and --token-file or COEVO_TOKEN"
            )

    def credentials(self) -> grpc.ServerCredentials | None:
        if self.certificate is None or self.key is None:
            return None
        pair = (read_file("the TLS key", self.key), read_file("the TLS certificate", self.certificate))
        try:
            # gRPC would report a bad pair only as a port that cannot be bound.
            certificate, key = (Path(os.path.expanduser(each)) for each in (self.certificate, self.key))
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except OSError:
            raise InvalidArgument(
                "the TLS certificate and key must be PEM files that belong together, and the key unencrypted"
            ) from None
        return grpc.ssl_server_credentials([pair])


class TokenCheck(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._token = token.encode()

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        details: grpc.HandlerCallDetails,
    ) -> Any:
        header = str(dict(details.invocation_metadata).get("authorization", ""))
        scheme, _, token = header.partition(" ")
        has_token = scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), self._token)
        if has_token or details.method.startswith(_OPEN_SERVICE):
            return await continuation(details)
        # As a stream, so that the request is refused without being read.
        return grpc.stream_stream_rpc_method_handler(_deny)


async def _deny(requests: object, context: Context) -> None:
    advice = "set COEVO_TOKEN to it (on loopback, its owner can run coevo token show HOST:PORT)"
    await refuse(context, "a call", Unauthenticated(f"this server needs its token; {advice}"))
