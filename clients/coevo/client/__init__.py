"""The Python client: `connect`, and the records that go to and come from the server."""

from coevo.client.client import Client, Policy, connect
from coevo.client.credentials import Credentials
from coevo.client.stream import RemoteBatch
from coevo.families.base import PopulationScores
from coevo.records.reports import AssessmentReport, MemberReport, Offer, RoundReport
from coevo.records.results import (
    Assessment,
    Assignment,
    EpisodeLog,
    Evaluation,
    Member,
    Round,
    Run,
    TaskRecord,
)
from coevo.wire.errors import StreamLost, Unauthenticated

__all__ = [
    "Assessment",
    "AssessmentReport",
    "Assignment",
    "Client",
    "Credentials",
    "EpisodeLog",
    "Evaluation",
    "Member",
    "MemberReport",
    "Offer",
    "Policy",
    "PopulationScores",
    "RemoteBatch",
    "Round",
    "RoundReport",
    "Run",
    "StreamLost",
    "TaskRecord",
    "Unauthenticated",
    "connect",
]
