"""A server's default limits, where the command line can read them without loading gRPC."""

MAX_STREAMS = 1024
IDLE_SECONDS = 600.0
CALLER_MEBIBYTES = 4096
