"""Frozen servers, suspended learners and proxies."""

import select
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import trustme
from serving import server_process

from coevo.client import Credentials, StreamLost, connect
from coevo.core.errors import NotFound, Unavailable
from coevo.dynamics.builtin import PENDULUM
from coevo.server import Security, StreamLimits, serve
from coevo.storage.store import Store
from coevo.wire import transport

TOKEN = "a-token-for-these-tests"
SUSPENDED_LEARNER = """
import os, signal, sys
from coevo.client import connect

with connect(sys.argv[1]).play([sys.argv[2]], 1, "suspended") as batch:
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
    batch.step([0])
"""


def test_a_frozen_server_fails_calls_streams_and_new_clients_within_their_patience(db):
    with server_process(db, "--quiet") as (process, address), ThreadPoolExecutor(3) as threads:
        caller, player, newcomer = (connect(address, patience=1) for _ in range(3))
        with caller, player, newcomer:
            caller.create_tasks([PENDULUM])
            batch = player.play([PENDULUM.id], 1, "x")
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.1)
            waits = [threads.submit(each.get_task, PENDULUM.id) for each in (caller, newcomer)]
            waits.append(threads.submit(batch.step, [0]))
            # Only a guard against a hang: gRPC's own limits are 20 seconds and more.
            call, first_call, step = (each.exception(timeout=18) for each in waits)
            assert (isinstance(first_call, Unavailable), isinstance(step, StreamLost)) == (True, True)
            assert "has stopped answering" in str(call)
            process.send_signal(signal.SIGCONT)
            assert caller.get_task(PENDULUM.id) == PENDULUM


def test_a_computation_that_outlasts_the_patience_is_not_cut(address, monkeypatch):
    calls = []

    def slow(*_):
        calls.append(time.sleep(2 * transport.SHORTEST_SILENCE))
        raise NotFound("the slow answer")

    monkeypatch.setattr(Store, "policy", slow)
    monkeypatch.setattr(transport, "SHORTEST_SILENCE", 1.5)
    with connect(address, patience=0) as client, pytest.raises(NotFound, match="the slow answer"):
        client.get_policy("abc")
    assert len(calls) == 1


def test_a_suspended_learner_keeps_its_stream_through_unanswered_pings(db, monkeypatch):
    monkeypatch.setattr(transport, "LONGEST_PING_INTERVAL", 0.2)
    with serve(db, limits=StreamLimits(idle_seconds=30)) as address, connect(address) as client:
        client.create_tasks([PENDULUM])
        command = [sys.executable, "-c", SUSPENDED_LEARNER, address, PENDULUM.id]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as learner:
            learner.stdout.readline()
            time.sleep(1.5)
            learner.send_signal(signal.SIGCONT)
        assert learner.returncode == 0


@pytest.mark.parametrize("idle_seconds", [0.01, 600, 86_400])
def test_no_limit_on_pings_is_shorter_than_the_idle_limit(idle_seconds):
    options = dict(transport.server_options(idle_seconds))
    assert (
        min(options["grpc.keepalive_timeout_ms"], options["grpc.http2.ping_timeout_ms"]) > 1000 * idle_seconds
    )


@contextmanager
def proxy_to(address):
    """A proxy that takes every CONNECT to one server on loopback. Gives its URL and the requests."""
    requests = []

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            request, *_ = iter(self.rfile.readline, b"\r\n")
            requests.append(request.decode())
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            with socket.create_connection(transport.split_address(address)) as upstream:
                other = {self.connection: upstream, upstream: self.connection}
                while data := (ready := select.select(other, [], [])[0][0]).recv(2**16):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}", requests
        finally:
            proxy.shutdown()


def test_a_remote_server_is_reached_through_the_environments_proxy(db, tmp_path, monkeypatch):
    authority, pair, name = trustme.CA(), tmp_path / "server.pem", "server.invalid"
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(pair)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for variable in ("grpc_proxy", "http_proxy", "no_grpc_proxy", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
    # Checked first, or the client would go on to look the name up.
    assert dict(transport.client_options(name, 60))["grpc.enable_http_proxy"]
    with serve(db, security=Security(pair, pair, TOKEN)) as address, proxy_to(address) as (url, requests):
        monkeypatch.setenv("https_proxy", url)
        with connect(f"{name}:443", Credentials(TOKEN, tmp_path / "ca.pem")) as client:
            assert client.create_tasks([PENDULUM]) == [PENDULUM.id]
    assert [each.split()[:2] for each in requests] == [["CONNECT", f"{name}:443"]]
