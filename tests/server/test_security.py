import subprocess
from pathlib import Path

import grpc
import psutil
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from serving import plain_channel, server_process

from coevo.api.connection import open_client
from coevo.client import Credentials, Unauthenticated, connect
from coevo.core.errors import InvalidArgument, Unavailable
from coevo.dynamics.builtin import PENDULUM
from coevo.server import Security, hosting, serve

TOKEN = "a-token-for-these-tests"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path("ca.pem")
    issued.cert_chain_pems[0].write_to_path("cert.pem")
    issued.private_key_pem.write_to_path("key.pem")
    trustme.CA().cert_pem.write_to_path("other.pem")
    Path("token").write_text(f"{TOKEN}\n")


@pytest.fixture
def address(db, files):
    with serve(db, security=Security("cert.pem", "key.pem", TOKEN)) as listening:
        yield listening


@pytest.mark.parametrize("token", [None, TOKEN[:-1], TOKEN + "x"])
def test_no_call_or_stream_is_served_without_the_token(address, token, dump):
    with connect(address, Credentials(token, "ca.pem")) as client:
        for call in (lambda: client.create_tasks([PENDULUM]), lambda: client.play([PENDULUM.id], 1, "x")):
            with pytest.raises(Unauthenticated, match="COEVO_TOKEN"):
                call()
    assert dump("tasks") == {"tasks": []}


def test_only_the_health_service_needs_no_token(address):
    tls = grpc.ssl_channel_credentials(Path("ca.pem").read_bytes())
    with grpc.secure_channel(address, tls, [("grpc.enable_http_proxy", 0)]) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert answer.status == answer.SERVING
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == answer.SERVING
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            ProtoReflectionDescriptorDatabase(channel).get_services()


def services(address, header, version="v1"):
    request = reflection_pb2.ServerReflectionRequest(list_services="").SerializeToString()
    with plain_channel(address, [("authorization", header)]) as channel:
        reflect = channel.stream_stream(f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo")
        [answer] = map(reflection_pb2.ServerReflectionResponse.FromString, reflect(iter([request])))
    return {each.name for each in answer.list_services_response.service}


def test_both_versions_of_reflection_answer_and_the_schemes_case_is_free(db):
    with serve(db, security=Security(token=TOKEN)) as address:
        for version in ("v1", "v1alpha"):
            for scheme in ("Bearer ", "bearer ", "BEARER  "):
                assert "coevo.v1.TaskService" in services(address, scheme + TOKEN, version)
        for header in (TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN.upper()}", "Bearer", ""):
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                services(address, header)


def test_tls_works_with_the_servers_own_token_under_the_name_localhost(db, tmp_path):
    authority, pair = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pair)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serve(db, security=Security(pair, pair)) as address:
        named = address.replace("127.0.0.1", "localhost")
        with connect(named, Credentials(authority=tmp_path / "ca.pem")) as client:
            assert list(client.list_runs()) == []


@pytest.mark.parametrize("authority", [None, "other.pem"])
def test_a_client_without_the_right_authority_is_told_so(address, authority):
    with (
        connect(address, Credentials(TOKEN, authority)) as client,
        pytest.raises(Unavailable, match="COEVO_CA"),
    ):
        client.get_run("a")


def test_the_token_is_in_no_log_database_or_process_list(db, files, monkeypatch):
    monkeypatch.setenv("COEVO_CA", "ca.pem")
    options = ["--tls-cert", "cert.pem", "--tls-key", "key.pem", "--token-file", "token"]
    with server_process(db, *options, stderr=subprocess.PIPE) as (process, address):
        monkeypatch.setenv("COEVO_TOKEN", TOKEN)
        with open_client(None, address) as client, client.play([PENDULUM], 2, "x") as batch:
            batch.step([0, 0])
        with connect(address, Credentials(TOKEN + "x", "ca.pem")) as client, pytest.raises(Unauthenticated):
            client.get_run("a")
        arguments = psutil.Process(process.pid).cmdline()
        process.terminate()
        log = process.communicate()[1].decode()
    assert all(part in log for part in ("TLS on, token on", "opened by 'x'", "Unauthenticated", "stopped"))
    assert TOKEN not in f"{log}{arguments}{db.read_bytes()}{Credentials(TOKEN)}{Security(token=TOKEN)}"
    with open_client(db, None) as own:
        assert own.get_task(PENDULUM.id) == PENDULUM


def test_beyond_loopback_both_tls_and_a_token_are_needed(db, files, monkeypatch):
    monkeypatch.delattr(hosting, "_start")
    for security in (Security(token=TOKEN), Security("cert.pem", "key.pem")):
        with (
            pytest.raises(InvalidArgument, match="needs TLS and a token"),
            serve(db, "0.0.0.0:0", security=security),
        ):
            pass
    Security("cert.pem", "key.pem", TOKEN).check_host("0.0.0.0")


def test_a_client_never_speaks_in_the_clear_beyond_loopback():
    assert Credentials(TOKEN).tls("host.invalid") is not None
    assert Credentials(TOKEN).tls("[::1]") is None


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Security(token="short"), "16 to"),
        (lambda: Security(token=""), "16 to"),
        (lambda: Credentials(f"{TOKEN}\r\nx: y"), "without spaces"),
        (lambda: Security("cert.pem"), "both"),
        (lambda: Security("cert.pem", "absent").credentials(), "cannot read the TLS key"),
        (lambda: Security("other.pem", "key.pem").credentials(), "belong together"),
        (lambda: connect("127.0.0.1:1", Credentials(authority="token")), "no PEM certificate"),
    ],
)
def test_bad_secrets_are_explained_without_being_shown(files, make, message):
    with pytest.raises(InvalidArgument, match=message) as refusal:
        make()
    assert TOKEN not in str(refusal.value)
