"""A server that is given no token makes one, which only its user's clients find."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import pytest
from serving import BACK_UP, METHODS, PLAY, plain_channel, server_process

from coevo.api.connection import open_client
from coevo.cli.main import main
from coevo.client import Credentials, Unauthenticated, connect
from coevo.client.link import RECHECK_SECONDS
from coevo.core.errors import Unavailable
from coevo.dynamics.builtin import PENDULUM
from coevo.server import Security, serve
from coevo.wire import local_tokens
from coevo.wire.local_tokens import find_token, publish_token
from coevo.wire.secrets import authorization
from coevo.wire.transport import split_address

OTHER_TOKEN = "the-token-of-another-server"
LIST_RUNS = "import sys, coevo.client as c; print(list(c.connect(sys.argv[1]).list_runs()))"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "coevo"


@pytest.fixture
def as_another_process():
    """Leaves only the files to find tokens by."""
    return local_tokens._own.clear


@contextmanager
def impostor(address):
    """Another program on a port, which answers every call and notes its metadata."""
    heard = []

    class Handler(grpc.GenericRpcHandler):
        def service(self, details):
            heard.append(dict(details.invocation_metadata))
            return grpc.unary_unary_rpc_method_handler(lambda *_: b"")

    with ThreadPoolExecutor(1) as threads:
        server = grpc.server(threads, [Handler()], options=[("grpc.so_reuseport", 0)])
        server.add_insecure_port(address)
        server.start()
        try:
            yield heard
        finally:
            server.stop(None).wait()


def assert_refused(address, metadata=()):
    paths = [each.path for each in (*METHODS.values(), BACK_UP, PLAY)]
    with plain_channel(address, metadata) as channel:
        for path in paths:
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                list(channel.stream_stream(path)(iter([b""])))


def test_a_commands_own_server_admits_no_stranger_even_with_the_environments_token(db, monkeypatch):
    monkeypatch.setenv("COEVO_TOKEN", OTHER_TOKEN)
    with open_client(db, None) as client:
        assert_refused(client.address)
        assert_refused(client.address, authorization(OTHER_TOKEN))
        assert list(client.list_runs()) == []


def test_another_process_finds_a_private_file_whatever_token_its_environment_has(db, folder, monkeypatch):
    monkeypatch.setenv("COEVO_TOKEN", OTHER_TOKEN)
    with serve(db) as address:
        assert_refused(address)
        [file] = folder.iterdir()
        assert (file.stat().st_mode & 0o777, folder.stat().st_mode & 0o777) == (0o600, 0o700)
        assert subprocess.check_output([sys.executable, "-c", LIST_RUNS, address]) == b"[]\n"
    assert list(folder.iterdir()) == []


def test_a_token_that_a_program_passes_is_the_one_that_is_sent(address):
    with connect(address, Credentials(OTHER_TOKEN)) as client, pytest.raises(Unauthenticated):
        client.get_run("a")


def test_a_client_follows_a_killed_server_and_tells_nothing_to_who_took_its_port(db, folder):
    with server_process(db, "--quiet") as (_, address):
        assert_refused(address)
        client, hasty = connect(address), connect(address, patience=0)
        assert client.create_tasks([PENDULUM]) == hasty.create_tasks([PENDULUM])
        old = find_token(*split_address(address)).token
    with client, hasty:
        time.sleep(RECHECK_SECONDS)
        with impostor(address) as heard:
            with pytest.raises(Unavailable, match="has stopped"):
                hasty.get_task(PENDULUM.id)
            assert heard == []
            with connect(address) as newcomer:
                list(newcomer.list_runs())
            assert ["authorization" in each for each in heard] == [False]
        with server_process(db, "--quiet", listen=address):
            assert client.get_task(PENDULUM.id) == PENDULUM
            assert_refused(address, authorization(old))
            assert len(list(folder.iterdir())) == 1


def test_a_client_follows_a_server_that_comes_back_with_a_token_of_its_own(db, monkeypatch):
    monkeypatch.setenv("COEVO_TOKEN", OTHER_TOKEN)
    with serve(db, security=Security(token=OTHER_TOKEN)) as address:
        client = connect(address)
        client.create_tasks([PENDULUM])
    with client, serve(db, address), client.play([PENDULUM.id], 1, "x") as batch:
        assert len(batch.rewards) == 1


@pytest.mark.parametrize(("ours", "theirs"), [("127.0.0.1", "[::1]"), ("[::1]", "127.0.0.1")])
def test_localhost_leads_to_our_server_and_not_to_one_on_its_other_address(db, ours, theirs):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with serve(db, f"{ours}:0") as address:
        port = split_address(address)[1]
        with impostor(f"{theirs}:{port}") as heard, connect(f"localhost:{port}") as client:
            assert client.create_tasks([PENDULUM]) == [PENDULUM.id]
        assert heard == []


def test_a_token_is_found_for_its_own_address_alone(as_another_process):
    with publish_token("127.0.0.1", 1234, "mine"), publish_token("[0:0::1]", 123, "other"):
        as_another_process()
        assert [find_token(host, 1234).token for host in ("127.0.0.1", "LOCALHOST")] == ["mine"] * 2
        assert find_token("[::1]", 123).token == "other"
        assert find_token("127.0.0.1", 123) is None
        for host in ("127.0.0.2", "[::1]", "192.0.2.1", "host.invalid", "localhost.invalid"):
            assert find_token(host, 1234) is None


def test_machines_that_share_a_home_keep_their_tokens_apart(monkeypatch, as_another_process):
    with ExitStack() as stack:
        for machine in ("node1", "node10"):
            monkeypatch.setattr(socket, "gethostname", machine.__str__)
            stack.enter_context(publish_token("127.0.0.1", 1234, machine))
        as_another_process()
        for machine, token in (("node1", "node1"), ("node10", "node10"), ("node2", None)):
            monkeypatch.setattr(socket, "gethostname", machine.__str__)
            assert getattr(find_token("127.0.0.1", 1234), "token", None) == token


def test_servers_that_start_at_once_clear_away_only_the_files_of_dead_ones(folder, as_another_process):
    with publish_token("127.0.0.1", 99, "dead"):
        [left] = folder.iterdir()
    left.touch(0o600)
    left.write_text("dead")
    with ExitStack() as stack, ThreadPoolExecutor(16) as threads:
        starting = [publish_token("127.0.0.1", port, f"token{port}") for port in range(1, 65)]
        list(threads.map(stack.enter_context, starting))
        assert not left.exists()
        as_another_process()
        assert all(find_token("127.0.0.1", port).token == f"token{port}" for port in range(1, 65))


def test_a_file_that_others_could_have_read_or_made_is_ignored(folder, monkeypatch, as_another_process):
    with publish_token("127.0.0.1", 1234, "mine"):
        as_another_process()
        [file] = folder.iterdir()
        lure = Path(str(file).replace("-1234-", "-4321-"))
        for make in (lure.symlink_to, lure.hardlink_to, lambda _: os.mkfifo(lure, 0o600)):
            make(file)
            assert find_token("127.0.0.1", 4321) is None
            lure.unlink()
        file.chmod(0o640)
        assert find_token("127.0.0.1", 1234) is None
        file.chmod(0o600)
        assert find_token("127.0.0.1", 1234)
        monkeypatch.setattr(os, "geteuid", lambda: file.stat().st_uid + 1)
        assert find_token("127.0.0.1", 1234) is None


def test_a_user_without_a_home_is_served_from_the_temporary_folder(db, monkeypatch, as_another_process):
    # Not even root can make a folder under a file.
    db.touch()
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("HOME", str(db / "home"))
    with serve(db) as address, connect(address) as client:
        as_another_process()
        assert list(client.list_runs()) == []
        file = find_token(*split_address(address)).path
        assert (file.parent, file.stat().st_mode & 0o777) == (Path("/tmp"), 0o600)
    assert not file.exists()


def test_with_nothing_writable_a_server_still_serves_its_own_process(db, monkeypatch, caplog):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(tempfile, "mkstemp", refuse)
    with serve(db) as address, connect(address) as client:
        assert list(client.list_runs()) == []
        assert_refused(address)
    assert "TMPDIR" in caplog.text


def test_a_command_shows_the_token_for_other_clients(db, capsys):
    with serve(db) as address:
        with pytest.raises(SystemExit, match="0"):
            main(["token", "show", address])
        with plain_channel(address, authorization(capsys.readouterr().out.strip())) as channel:
            assert channel.unary_unary(METHODS["list_runs"].path)(b"") == b""
    with pytest.raises(SystemExit, match="1"):
        main(["token", "show", address])
    assert "no server of yours" in capsys.readouterr().err
