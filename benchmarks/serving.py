"""A server in a process of its own, as users run it, and a plain channel. The tests use these too."""

import json
import subprocess
import sys
from contextlib import contextmanager

import grpc

from coevo.wire.local_tokens import find_token
from coevo.wire.secrets import authorization
from coevo.wire.transport import split_address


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
