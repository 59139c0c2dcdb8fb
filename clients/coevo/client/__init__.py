"""The Python client: `connect`, and the records that go to and come from the server."""

from coevo.client.client import Client, connect
from coevo.records.reports import AssessmentReport, MemberReport, RoundReport
from coevo.records.results import Assessment, Evaluation, Member, PopulationScores, Round, Run, TaskRecord

__all__ = [
    "Assessment",
    "AssessmentReport",
    "Client",
    "Evaluation",
    "Member",
    "MemberReport",
    "PopulationScores",
    "Round",
    "RoundReport",
    "Run",
    "TaskRecord",
    "connect",
]
