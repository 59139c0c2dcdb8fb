"""The token that a loopback server makes for itself, and the file in which its user's clients find it.

A token lasts as long as its server, so whoever listens on that port afterwards can learn nothing of value.
The server holds a lock on the file, which tells it from one that a killed server left.
"""

import hashlib
import ipaddress
import logging
import os
import socket
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from coevo.wire.transport import is_loopback

_SUFFIX = ".token"
_MAX_TOKEN_BYTES = 1024

_log = logging.getLogger("coevo.server")
# The tokens of this process's servers, by IP address and port. Their clients need no file.
_own: dict[tuple[str, int], str] = {}

if sys.platform == "win32":
    # The folders are in the user's profile, which is private, and a file cannot be deleted while it is open.
    _OPEN_FLAGS = os.O_RDONLY

    def _is_private(descriptor: int) -> bool:
        return True

    def _lock(descriptor: int) -> None:
        pass

    def _is_abandoned(descriptor: int) -> bool:
        return False

    def _delete_if_abandoned(path: Path) -> None:
        with suppress(OSError):
            path.unlink()

else:
    import fcntl

    # In a shared folder, another user may have put a link or a pipe under a token's name.
    _OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    os.register_at_fork(after_in_child=_own.clear)

    def _is_private(descriptor: int) -> bool:
        status = os.fstat(descriptor)
        is_plain = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
        return is_plain and status.st_uid == os.geteuid() and not status.st_mode & 0o077

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _is_abandoned(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _delete_if_abandoned(path: Path) -> None:
        _read(path)


@dataclass(frozen=True)
class LocalToken:
    """The token of the server at one IP address. It must go to no other, not even another of loopback."""

    host: str
    port: int
    token: str = field(repr=False)
    path: Path | None = None

    def is_current(self) -> bool:
        """Whether its server still runs."""
        return self.token == (_read(self.path) if self.path else _own.get((self.host, self.port)))


def find_token(host: str, port: int) -> LocalToken | None:
    """The token of this user's running server at an address, if that is loopback and it made its own."""
    if not is_loopback(host):
        return None
    for each in ("127.0.0.1", "[::1]") if host.lower() == "localhost" else (_canonical(host),):
        if token := _own.get((each, port)):
            return LocalToken(each, port, token)
        for folder in _folders():
            for path in _files(folder, _server_prefix(each, port)):
                if token := _read(path):
                    return LocalToken(each, port, token, path)
    return None


@contextmanager
def publish_token(host: str, port: int, token: str) -> Iterator[None]:
    """Let this user's clients find a token. The server must hold the port all the while."""
    host = _canonical(host)
    with ExitStack() as stack:
        _own[host, port] = token
        stack.callback(_own.pop, (host, port), None)
        for folder in _folders():
            with suppress(OSError):
                stack.enter_context(_token_file(folder, _server_prefix(host, port), token))
                break
        else:
            _log.warning(
                "no other process can call the server at %s:%d, since its token has no private place; "
                "set TMPDIR to a writable folder",
                *(host, port),
            )
        yield


@contextmanager
def _token_file(folder: Path, prefix: str, token: str) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in _files(folder, _machine_prefix()):
        _delete_if_abandoned(path)
    descriptor, name = tempfile.mkstemp(_SUFFIX, prefix, folder)
    try:
        with open(descriptor, "w", encoding="ascii") as file:
            if not _is_private(descriptor):
                raise PermissionError(f"{folder} does not keep files private")
            _lock(descriptor)
            file.write(token)
            file.flush()
            yield
    finally:
        with suppress(OSError):
            os.unlink(name)


def _read(path: Path) -> str | None:
    """The token in a file of this user's, if its server runs. The file of a dead one is deleted."""
    with suppress(OSError), ExitStack() as stack:
        descriptor = os.open(path, _OPEN_FLAGS)
        stack.callback(os.close, descriptor)
        # An empty file's server has yet to take the lock.
        if _is_private(descriptor) and (token := os.read(descriptor, _MAX_TOKEN_BYTES)):
            if not _is_abandoned(descriptor):
                return token.decode("ascii", "replace")
            path.unlink()
    return None


def _folders() -> Iterator[Path]:
    """The user's own folder, and then those for a user who cannot write there."""
    with suppress(RuntimeError):  # There is no home.
        yield platformdirs.user_state_path("coevo", appauthor=False)
    if sys.platform != "win32":
        # Before TMPDIR, which often differs between the jobs of one user.
        yield Path("/tmp")
    with suppress(FileNotFoundError):
        yield Path(tempfile.gettempdir())


def _files(folder: Path, prefix: str) -> list[Path]:
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    return [folder / name for name in names if name.startswith(prefix) and name.endswith(_SUFFIX)]


def _machine_prefix() -> str:
    """Machines that share a home each have a loopback of their own."""
    return f"coevo-{hashlib.sha256(os.fsencode(socket.gethostname())).hexdigest()[:12]}-"


def _server_prefix(host: str, port: int) -> str:
    return f"{_machine_prefix()}{host.replace(':', '_')}-{port}-"


def _canonical(host: str) -> str:
    address = ipaddress.ip_address(host.strip("[]"))
    return str(address) if address.version == 4 else f"[{address}]"
