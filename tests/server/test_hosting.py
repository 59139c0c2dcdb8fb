import queue
import socket
import threading
from dataclasses import replace

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from serving import METHODS

from coevo.client import connect
from coevo.core.errors import Cancelled, CoevoError, Conflict, InvalidArgument, Unavailable
from coevo.core.policy import Population, parameter_count
from coevo.dynamics import scoring
from coevo.dynamics.builtin import PENDULUM
from coevo.server import hosting, serve
from coevo.storage.store import Store

SERVING = health_pb2.HealthCheckResponse.SERVING


def test_health_and_reflection_cover_every_service(channel):
    services = {method.service for method in METHODS.values()}
    reflected = ProtoReflectionDescriptorDatabase(channel)
    assert services <= set(reflected.get_services())
    for service in services:
        assert reflected.FindFileContainingSymbol(service).package == "coevo.v1"
        request = health_pb2.HealthCheckRequest(service=service)
        assert health_pb2_grpc.HealthStub(channel).Check(request).status == SERVING


def test_idle_streams_hold_up_no_call(client, channel):
    streams = [health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest()) for _ in range(64)]
    assert {next(stream).status for stream in streams} == {SERVING}
    assert client.create_tasks([PENDULUM]) == [PENDULUM.id]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_second_server_on_a_used_port_fails(address, tmp_path, host):
    port = address.rpartition(":")[2]
    with pytest.raises(Unavailable, match="cannot listen"), serve(tmp_path / "other.db", f"{host}:{port}"):
        pass


@pytest.mark.parametrize(
    "listen", ["0.0.0.0:0", "[::]:0", "host.invalid:0", "50051", "127.0.0.1:99999", "unix:x"]
)
def test_only_a_loopback_host_and_port_can_be_listened_on(db, listen, monkeypatch):
    monkeypatch.delattr(hosting, "_start")
    with pytest.raises(InvalidArgument, match=r"loopback|HOST:PORT"), serve(db, listen):
        pass
    assert not db.exists()


def test_a_proxy_setting_does_not_capture_calls(address, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for name in ("grpc_proxy", "https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        for name in ("no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with connect(address) as client:
            assert list(client.list_runs()) == []


def test_an_absent_server_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with connect(address) as client, pytest.raises(Unavailable, match=address):
            client.get_run("a")


def test_a_stopped_server_leaves_one_complete_file(db):
    with serve(db) as address, connect(address) as client:
        client.create_tasks([PENDULUM])
    assert list(db.parent.iterdir()) == [db]
    with serve(db, address), connect(address) as client:
        assert client.get_task(PENDULUM.id) == PENDULUM


def test_long_error_text_keeps_its_status_code(client):
    client.open_run("run", "study", {})
    for _ in range(20):
        with pytest.raises(Conflict, match="other settings"):
            client.open_run("run", "study", {f"{'é' * 40}{index}": 1 for index in range(200)})


def test_a_fault_in_the_server_is_logged_and_the_server_stays_up(client, monkeypatch, caplog):
    monkeypatch.setattr(Store, "policy", lambda *_: 1 / 0)
    with pytest.raises(CoevoError, match="GetPolicy failed in the server"):
        client.get_policy("abc")
    assert "ZeroDivisionError" in caplog.text
    assert list(client.list_runs()) == []


def test_reads_go_on_beside_long_work_and_a_cancelled_call_stops_computing(client, channel, monkeypatch):
    started, outcomes, score = threading.Event(), queue.Queue(), scoring.score

    def watched(*arguments):
        started.set()
        try:
            outcomes.put(score(*arguments))
        except Cancelled as error:
            outcomes.put(error)
            raise

    monkeypatch.setattr(scoring, "score", watched)
    layers, method = (3, 50, 20, 1), METHODS["score_population"]
    minute_of_work = {
        "task": replace(PENDULUM, steps=10_000),
        "population": Population(layers, np.zeros((1, parameter_count(layers)))),
        "starts": np.zeros((300_000, 2)),
    }
    call = channel.unary_unary(method.path).future(method.write_request(minute_of_work))
    started.wait()
    assert list(client.list_runs()) == []
    call.cancel()
    assert isinstance(outcomes.get(), Cancelled)
    assert call.code() == grpc.StatusCode.CANCELLED
