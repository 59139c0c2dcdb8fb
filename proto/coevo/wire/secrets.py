"""Tokens and certificate files, read alike at both ends."""

import hashlib
import os
import re
import secrets
from pathlib import Path

from coevo.core.errors import InvalidArgument

TOKEN_VARIABLE = "COEVO_TOKEN"
# Begins every token that has a name, so that a client can tell it from a server's own.
NAMED_PREFIX = "coevo_"
_MAX_FILE_BYTES = 2**22


def check_token(token: str) -> None:
    """Refuse a token that is easy to guess or cannot travel in a header, without showing it."""
    if not re.fullmatch(r"[!-~]{16,1024}", token):
        raise InvalidArgument(
            "a token must be 16 to 1,024 ASCII characters without spaces; make one with openssl rand -hex 32"
        )


def new_named_token() -> str:
    return NAMED_PREFIX + secrets.token_hex(32)


def token_hash(token: str) -> str:
    """What the database keeps. A named token has 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(token.encode()).hexdigest()


def environment_token() -> str | None:
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None


def authorization(token: str) -> tuple[tuple[str, str], ...]:
    """The metadata that carries a token."""
    return (("authorization", f"Bearer {token}"),)


def read_file(what: str, path: str | Path) -> bytes:
    """A small file's content. The message leaves the path out, in case a secret was given in its place."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read(_MAX_FILE_BYTES)
    except OSError as error:
        raise InvalidArgument(f"cannot read {what}: {error.strerror}") from None
