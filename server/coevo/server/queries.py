"""HistoryService's calls. Every list takes its fields as keywords, and gives a page in the same way."""

from collections.abc import Callable, Sequence

from google.protobuf.message import Message

from coevo.server.history import HistoryService as History
from coevo.v1 import history_pb2 as api
from coevo.v1.history_pb2_grpc import HistoryServiceServicer
from coevo.wire.codec import STANDING, decode, encode


def _page[Wire: Message](
    query: Callable[..., tuple[Sequence[object], str]], response: type[Wire]
) -> Callable[..., Wire]:
    def answer(service: History, request: Message, _: object) -> Wire:
        names = [field.name for field in response.DESCRIPTOR.fields]
        return encode(response(), dict(zip(names, query(service, **decode(request)), strict=True)))

    return answer


class HistoryService(History, HistoryServiceServicer):
    ListRuns = _page(History.list_runs, api.ListRunsResponse)
    ListTasks = _page(History.list_tasks, api.ListTasksResponse)
    ListRounds = _page(History.list_rounds, api.ListRoundsResponse)
    ListMembers = _page(History.list_members, api.ListMembersResponse)
    ListEvaluations = _page(History.list_evaluations, api.ListEvaluationsResponse)
    ListAssessments = _page(History.list_assessments, api.ListAssessmentsResponse)
    ListEpisodeLogs = _page(History.list_episode_logs, api.ListEpisodeLogsResponse)
    ListAncestors = _page(History.list_ancestors, api.ListAncestorsResponse)
    ListDescendants = _page(History.list_descendants, api.ListDescendantsResponse)

    def RankLearners(self, request: api.RankLearnersRequest, _: object) -> api.RankLearnersResponse:
        return api.RankLearnersResponse(standings=map(STANDING.encode, self.rank_learners(**decode(request))))
