"""Bearer tokens: the first authenticator that accepts one names its user."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubestage.pb.authn_pb2 import TokenAnswer, TokenQuestion
from kubestage_authn.callers import Caller, Refused, TokenAuthenticator

_INVALID = "invalid bearer token"


@dataclass(frozen=True)
class Tokens:
    authenticators: Sequence[TokenAuthenticator]
    own_audiences: Sequence[str]

    async def authenticate(self, token: str, audiences: Sequence[str] = ()) -> Caller:
        wanted = audiences or self.own_audiences
        problems = []
        for authenticator in self.authenticators:
            try:
                caller = await authenticator(token, wanted)
            except Refused as refusal:
                problems.append(str(refusal))
                continue
            if caller is None:
                continue
            if not (wanted and (audiences or caller.audiences)) or self._shared(caller, wanted):
                return caller
            if caller.audiences:
                problems.append(f"the token is for none of the audiences {', '.join(wanted)}")
        raise Refused(f"[{', '.join([_INVALID, *problems])}]" if problems else _INVALID)

    def _shared(self, caller: Caller, wanted: Sequence[str]) -> list[str]:
        return [each for each in caller.audiences or self.own_audiences if each in wanted]

    async def review(self, question: TokenQuestion) -> TokenAnswer:
        wanted = tuple(question.audiences)
        try:
            caller = await self.authenticate(question.token, wanted)
        except Refused as refusal:
            return TokenAnswer(error=str(refusal))
        audiences = self._shared(caller, wanted or self.own_audiences)
        return TokenAnswer(user=caller.user, audiences=audiences)
