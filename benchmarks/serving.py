"""A server in a process of its own, as users run it, and plain gRPC calls. The tests use these too."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import grpc
from google.protobuf.message_factory import GetMessageClass

from coevo.v1 import (
    assignments_pb2,
    backups_pb2,
    episodes_pb2,
    history_pb2,
    housekeeping_pb2,
    identities_pb2,
    replays_pb2,
    runs_pb2,
    scores_pb2,
    tasks_pb2,
    trials_pb2,
)
from coevo.wire.codec import encode
from coevo.wire.local_tokens import find_token
from coevo.wire.secrets import authorization
from coevo.wire.transport import split_address


class Method:
    """A call as the .proto files declare it."""

    def __init__(self, declared):
        self.service = declared.containing_service.full_name
        self.path = f"/{self.service}/{declared.name}"
        self.request, self.response = map(GetMessageClass, (declared.input_type, declared.output_type))

    def write_request(self, fields):
        return encode(self.request(), fields).SerializeToString()


_FILES = (
    housekeeping_pb2,
    identities_pb2,
    assignments_pb2,
    backups_pb2,
    episodes_pb2,
    history_pb2,
    replays_pb2,
    runs_pb2,
    scores_pb2,
    tasks_pb2,
    trials_pb2,
)
# By their names in Python: "get_task" for GetTask. The streams stand apart.
METHODS = {
    re.sub(r"\B(?=[A-Z])", "_", method.name).lower(): Method(method)
    for file in _FILES
    for service in file.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
ATTEND, BACK_UP, PLAY = map(METHODS.pop, ("attend", "back_up", "play"))


@contextmanager
def server_process(db, *options, listen="127.0.0.1:0", **settings):
    """Give the process and its address, and kill it on leaving."""
    command = [sys.executable, "-m", "coevo.cli", "serve", "--db", db, "--listen", listen, "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **settings) as process:
        try:
            yield process, json.loads(process.stdout.readline())["address"]
        finally:
            process.kill()


def plain_channel(address, metadata=None):
    """A channel with gRPC's default limits, whose calls bring `metadata`, or else the server's own token."""
    if metadata is None:
        metadata = authorization(find_token(*split_address(address)).token)
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    return grpc.intercept_channel(channel, _Metadata(metadata))


class _Metadata(
    grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor, grpc.StreamStreamClientInterceptor
):
    def __init__(self, metadata):
        self.metadata = metadata

    def intercept(self, continuation, details, request):
        return continuation(details._replace(metadata=self.metadata), request)

    intercept_unary_unary = intercept_unary_stream = intercept_stream_stream = intercept
