"""IdentityService: named tokens, and the learners that are at work."""

import re
from collections.abc import Callable

from coevo.core.errors import InvalidArgument, check_choice, quote
from coevo.records.content import check_name
from coevo.records.sharing import ROLES, Presence
from coevo.server.callers import Callers
from coevo.storage.tokens import TokenStore
from coevo.storage.variants import BUILT_IN_LEARNERS
from coevo.v1 import identities_pb2 as api
from coevo.v1.identities_pb2_grpc import IdentityServiceServicer
from coevo.wire import codec


class IdentityService(IdentityServiceServicer):
    def __init__(self, tokens: TokenStore, callers: Callers, present: Callable[[], list[Presence]]) -> None:
        self._tokens, self._callers, self._present = tokens, callers, present

    def CreateToken(self, request: api.CreateTokenRequest, _: object) -> api.Identity:
        check_name("a token's name", request.name)
        check_choice("role", request.role, ROLES)
        if request.name in BUILT_IN_LEARNERS:
            raise InvalidArgument(f"{quote(request.name)} is a built-in learner's name; choose another")
        if not re.fullmatch("[0-9a-f]{64}", request.token_hash):
            raise InvalidArgument("token_hash must be a SHA-256 in 64 lower-case hexadecimal digits")
        return codec.IDENTITY.encode(self._tokens.add(request.name, request.role, request.token_hash))

    def RevokeToken(self, request: api.RevokeTokenRequest, _: object) -> api.Identity:
        revoked = self._tokens.revoke(request.name)
        self._callers.forget()
        return codec.IDENTITY.encode(revoked)

    def ListTokens(self, request: api.ListTokensRequest, _: object) -> api.ListTokensResponse:
        return api.ListTokensResponse(identities=map(codec.IDENTITY.encode, self._tokens.identities()))

    def ListLearners(self, request: api.ListLearnersRequest, _: object) -> api.ListLearnersResponse:
        return api.ListLearnersResponse(learners=map(codec.PRESENCE.encode, self._present()))
