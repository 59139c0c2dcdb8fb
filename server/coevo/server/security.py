"""TLS, and the server's own token."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from coevo.core.errors import InvalidArgument, quote
from coevo.wire.secrets import check_token, read_file
from coevo.wire.transport import is_loopback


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
