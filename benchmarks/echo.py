"""A gRPC stream that computes nothing: the least that a remote step can cost in Python."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager
from queue import SimpleQueue

import grpc

from coevo.wire.transport import client_options, server_options


@contextmanager
def round_trips():
    """Give a function that sends a byte to another process, and waits for it to come back."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE) as server:
        try:
            with grpc.insecure_channel(
                f"127.0.0.1:{int(server.stdout.readline())}", client_options("127.0.0.1", 60)
            ) as channel:
                requests = SimpleQueue()
                responses = channel.stream_stream("/echo/echo")(iter(requests.get, None))
                yield lambda: (requests.put(b"x"), next(responses))
                requests.put(None)
        finally:
            server.kill()


async def serve():
    async def echo(_, context):
        while isinstance(message := await context.read(), bytes):
            await context.write(message)

    handler = grpc.method_handlers_generic_handler(
        "echo", {"echo": grpc.stream_stream_rpc_method_handler(echo)}
    )
    server = grpc.aio.server(handlers=[handler], options=server_options(600))
    print(server.add_insecure_port("127.0.0.1:0"), flush=True)
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(serve())
