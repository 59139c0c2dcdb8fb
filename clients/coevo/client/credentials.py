"""How a client proves itself, and whom it trusts."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from coevo.core.errors import InvalidArgument
from coevo.wire.secrets import bearer, check_token, environment_token, read_file
from coevo.wire.transport import is_loopback


@dataclass(frozen=True)
class Credentials:
    """The server's token, and a PEM file of the authority that signed its certificate.

    TLS is used with an `authority`, and always beyond loopback, where the public authorities are the default.
    """

    token: str | None = field(default=None, repr=False)
    authority: str | Path | None = None

    def __post_init__(self) -> None:
        if self.token is not None:
            check_token(self.token)

    @staticmethod
    def from_environment() -> "Credentials":
        """From COEVO_TOKEN and COEVO_CA. A process list would show a token among the arguments."""
        return Credentials(environment_token(), os.environ.get("COEVO_CA") or None)

    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", bearer(self.token)),) if self.token else ()

    def tls(self, host: str) -> grpc.ChannelCredentials | None:
        if self.authority is None:
            return None if is_loopback(host) else grpc.ssl_channel_credentials()
        certificates = read_file("the authority's certificate (COEVO_CA)", self.authority)
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(os.path.expanduser(self.authority))
        except OSError:
            raise InvalidArgument(f"{self.authority} holds no PEM certificate") from None
        return grpc.ssl_channel_credentials(certificates)
