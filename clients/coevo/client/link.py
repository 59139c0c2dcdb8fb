"""A gRPC channel, with its stubs and the one token that may travel on it."""

import time

import grpc

from coevo.v1.assignments_pb2_grpc import AssignmentServiceStub
from coevo.v1.backups_pb2_grpc import BackupServiceStub
from coevo.v1.episodes_pb2_grpc import EpisodeServiceStub
from coevo.v1.history_pb2_grpc import HistoryServiceStub
from coevo.v1.housekeeping_pb2_grpc import HousekeepingServiceStub
from coevo.v1.identities_pb2_grpc import IdentityServiceStub
from coevo.v1.replays_pb2_grpc import ReplayServiceStub
from coevo.v1.runs_pb2_grpc import RunServiceStub
from coevo.v1.scores_pb2_grpc import ScoreServiceStub
from coevo.v1.tasks_pb2_grpc import TaskServiceStub
from coevo.v1.trials_pb2_grpc import TrialServiceStub
from coevo.wire.local_tokens import LocalToken
from coevo.wire.secrets import authorization
from coevo.wire.transport import client_options

# Looking at the token's file before each of a burst of calls would slow them.
RECHECK_SECONDS = 0.01


class Link:
    """A server that restarts makes a new token, which needs a new link: the old one may lead elsewhere."""

    def __init__(
        self,
        host: str,
        port: int,
        token: LocalToken | str | None,
        tls: grpc.ChannelCredentials | None,
        patience: float,
    ) -> None:
        options = client_options(host, patience)
        self.local_token, self._checked_at = None, time.monotonic()
        if isinstance(token, LocalToken):
            # Another user may be listening on the other address of localhost.
            options.append(("grpc.default_authority", f"{host}:{port}"))
            self.local_token, host, token = token, token.host, token.token
        self.metadata = authorization(token) if token else ()
        target = f"dns:///{host}:{port}"
        self.channel = (
            grpc.secure_channel(target, tls, options) if tls else grpc.insecure_channel(target, options)
        )
        self.assignments = AssignmentServiceStub(self.channel)
        self.backups = BackupServiceStub(self.channel)
        self.episodes = EpisodeServiceStub(self.channel)
        self.history = HistoryServiceStub(self.channel)
        self.housekeeping = HousekeepingServiceStub(self.channel)
        self.identities = IdentityServiceStub(self.channel)
        self.replays = ReplayServiceStub(self.channel)
        self.runs = RunServiceStub(self.channel)
        self.scores = ScoreServiceStub(self.channel)
        self.tasks = TaskServiceStub(self.channel)
        self.trials = TrialServiceStub(self.channel)

    def is_to_our_server(self) -> bool:
        """Whether this has the token that a server of this user's made, and that server still runs."""
        if not self.local_token:
            return False
        if (now := time.monotonic()) - self._checked_at > RECHECK_SECONDS:
            if not self.local_token.is_current():
                return False
            self._checked_at = now
        return True
