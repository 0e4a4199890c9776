"""TokenReview, SelfSubjectReview and TokenRequest. The authn stage judges and signs."""

from dataclasses import dataclass
from datetime import UTC, datetime

from kubestage.api.errors import bad_request, conflict, invalid, not_found
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import GroupResource, GroupVersionKind, Object, dig, timestamp
from kubestage.api.users import user_info
from kubestage.contracts.authn import ISSUE_TOKEN, REVIEW_TOKEN
from kubestage.pb.authn_pb2 import Named, TokenOrder, TokenQuestion
from kubestage_registry.api import Api
from kubestage_registry.rules import all_of, fields, must
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.strategy import Action, Write

GROUP = "authentication.k8s.io"

_LIFETIME = all_of(
    must(lambda seconds: seconds >= 600, "may not specify a duration less than 10 minutes"),
    must(lambda seconds: seconds <= 1 << 32, "may not specify a duration larger than 2^32 seconds"),
)
_TOKEN_REQUEST = fields(spec=fields(expirationSeconds=_LIFETIME))
_BINDABLE = {"Pod": "pods", "Secret": "secrets", "Node": "nodes"}


def _named(obj: Object) -> Named:
    return Named(name=obj["metadata"]["name"], uid=obj["metadata"]["uid"])


async def _who_am_i(review: Object, write: Write) -> Object:
    status = {"userInfo": user_info(write.user)}
    return review | {"metadata": {"creationTimestamp": timestamp()}, "status": status}


@dataclass(frozen=True)
class _Tokens:
    api: Api

    async def review(self, review: Object, write: Write) -> Object:
        spec = review["spec"]
        if not spec.get("token"):
            raise bad_request("token is required for TokenReview in authentication")
        # As it would be read from a header. One that comes from a file often keeps its line end.
        token = spec["token"].rstrip().partition(" ")[0] or spec["token"]
        question = TokenQuestion(token=token, audiences=spec.get("audiences"))
        answer = await self.api.context.call(REVIEW_TOKEN, question)
        review["status"] = {
            "authenticated": answer.HasField("user"),
            "user": user_info(answer.user),
            "audiences": list(answer.audiences),
            "error": answer.error,
        }
        return review

    async def complete(self, request: Object, write: Write) -> None:
        metadata = request["metadata"]
        if metadata.setdefault("name", write.name) != write.name:
            why = "must match the service account name if specified"
            wrong = FieldError.invalid("metadata.name", metadata["name"], why)
            raise invalid(GROUP, "TokenRequest", write.name, [wrong])
        account = _named(await self._existing("serviceaccounts", write.name, write.namespace))
        if metadata.setdefault("uid", account.uid) != account.uid:
            why = (
                f"the UID in the token request ({metadata['uid']}) does not match the UID of the "
                f"service account ({account.uid})"
            )
            raise conflict(GroupResource(GROUP, "TokenRequest"), write.name, why)
        if errors := list(_TOKEN_REQUEST(request)):
            raise invalid(GROUP, "TokenRequest", "", errors)
        metadata["creationTimestamp"], request["status"] = timestamp(), {}
        if not request["spec"].get("audiences"):
            usual = await self.api.context.call(ISSUE_TOKEN, TokenOrder(audiences_only=True))
            request["spec"]["audiences"] = list(usual.audiences)

    async def request(self, request: Object, write: Write) -> Object:
        spec = request["spec"]
        order = TokenOrder(
            namespace=write.namespace,
            service_account=_named(request),
            audiences=spec.get("audiences"),
            seconds=spec["expirationSeconds"],
        )
        if (reference := spec.get("boundObjectRef")) is not None:
            await self._bind(order, reference)
        issued = await self.api.context.call(ISSUE_TOKEN, order)
        spec.update(audiences=list(issued.audiences), expirationSeconds=issued.seconds)
        expires = timestamp(datetime.fromtimestamp(issued.expires, UTC))
        request["status"] = {"token": issued.token, "expirationTimestamp": expires}
        return request

    async def _existing(self, plural: str, name: str, namespace: str) -> Object:
        if (obj := await self.api.objects("", plural).get(name, namespace)) is None:
            raise not_found(GroupResource("", plural), name)
        return obj

    async def _bind(self, order: TokenOrder, reference: Object) -> None:
        kind, name = reference.get("kind", ""), reference.get("name", "")
        if kind not in _BINDABLE or reference.get("apiVersion", "").rpartition("/")[0]:
            named = GroupVersionKind.of(reference.get("apiVersion", ""), kind)
            raise bad_request(f"cannot bind token to object of type {named}")
        if not name:
            raise bad_request("Name parameter required.")
        obj = await self._existing(_BINDABLE[kind], name, "" if kind == "Node" else order.namespace)
        getattr(order, kind.lower()).CopyFrom(_named(obj))
        if kind == "Pod":
            if dig(obj, "spec", "serviceAccountName") != order.service_account.name:
                raise bad_request(
                    f'cannot bind token for serviceaccount "{order.service_account.name}" to pod '
                    "running with different serviceaccount name."
                )
            if node_name := dig(obj, "spec", "nodeName"):
                node = await self.api.objects("", "nodes").get(node_name)
                order.node.CopyFrom(_named(node) if node else Named(name=node_name))
        if reference.get("uid") not in (None, obj["metadata"]["uid"]):
            why = (
                f"the UID in the bound object reference ({reference['uid']}) does not match the "
                "UID in record. The object might have been deleted and then recreated"
            )
            raise conflict(GroupResource("", kind), name, why)


def install(api: Api) -> None:
    tokens = _Tokens(api)
    api.action(GROUP, "tokenreviews", "", Action(tokens.review))
    api.action(GROUP, "selfsubjectreviews", "", Action(_who_am_i))
    an_hour = defaults(spec=defaults(expirationSeconds=3600))
    api.action(
        "", "serviceaccounts", "token", Action(tokens.request, an_hour, prepare=tokens.complete)
    )
