"""How a client proves itself, and whom it trusts."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc

from coevo.core.errors import InvalidArgument
from coevo.wire.local_tokens import LocalToken, find_token
from coevo.wire.secrets import NAMED_PREFIX, check_token, environment_token, read_file
from coevo.wire.transport import is_loopback


@dataclass(frozen=True)
class Credentials:
    """The server's token, and a PEM file of the authority that signed its certificate.

    Without a token, a client brings the one that the same user's loopback server made for itself.
    TLS is used with an `authority`, and always beyond loopback, where the public authorities are the default.
    """

    token: str | None = field(default=None, repr=False)
    authority: str | Path | None = None

    def __post_init__(self) -> None:
        if self.token is not None:
            check_token(self.token)

    @staticmethod
    def from_environment() -> Credentials:
        """From COEVO_TOKEN and COEVO_CA. A process list would show a token among the arguments."""
        return _EnvironmentCredentials(environment_token(), os.environ.get("COEVO_CA") or None)

    def local_token(self, host: str, port: int) -> LocalToken | None:
        return None if self.token else find_token(host, port)

    def tls(self, host: str) -> grpc.ChannelCredentials | None:
        if self.authority is None:
            return None if is_loopback(host) else grpc.ssl_channel_credentials()
        certificates = read_file("the authority's certificate (COEVO_CA)", self.authority)
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(os.path.expanduser(self.authority))
        except OSError:
            raise InvalidArgument(f"{self.authority} holds no PEM certificate") from None
        return grpc.ssl_channel_credentials(certificates)


class _EnvironmentCredentials(Credentials):
    """Unless it is a named token, COEVO_TOKEN is meant for another server than one that made its own."""

    def local_token(self, host: str, port: int) -> LocalToken | None:
        return None if self.token and self.token.startswith(NAMED_PREFIX) else find_token(host, port)
