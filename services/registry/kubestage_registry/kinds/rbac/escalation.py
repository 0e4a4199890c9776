"""Nobody grants a right that they lack, unless they may `escalate` or `bind`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import orjson

from kubestage.api.errors import forbidden, not_found
from kubestage.api.objects import Object
from kubestage.api.rbac import GROUP
from kubestage.api.users import MASTERS
from kubestage.contracts.authz import AUTHORIZE, FIND_UNHELD
from kubestage.explain import assumed
from kubestage.pb.authz_pb2 import Access, Grant, Verdict
from kubestage_registry.api import Api
from kubestage_registry.strategy import Write

_EVERYTHING: Sequence[Object] = (
    {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]},
    {"verbs": ["*"], "nonResourceURLs": ["*"]},
)
_COLLECTORS_FIELDS = ("ownerReferences", "finalizers", "managedFields", "resourceVersion")


def _substance(obj: Object) -> Object:
    """What the garbage collector, which holds few rights, leaves as it is."""
    metadata = {k: v for k, v in obj["metadata"].items() if v and k not in _COLLECTORS_FIELDS}
    return {key: value for key, value in obj.items() if value} | {"metadata": metadata}


def _is_exempt(new: Object, old: Object | None, write: Write) -> bool:
    return MASTERS in write.user.groups or (old is not None and _substance(new) == _substance(old))


@dataclass(frozen=True)
class Escalation:
    api: Api

    @asynccontextmanager
    async def of_role(self, new: Object, old: Object | None, write: Write) -> AsyncIterator[None]:
        # As for `create`, a right that is limited to some names does not cover a POST.
        if not (
            _is_exempt(new, old, write)
            or await self._may("escalate", write.resource.plural, write.url_name, write)
        ):
            await self._require(new.get("rules") or (), new, write)
            # Aggregation can gather any rule in the cluster.
            if new.get("aggregationRule") or (old and old.get("aggregationRule")):
                why = "must have cluster-admin privileges to use the aggregationRule"
                await self._require(_EVERYTHING, new, write, why)
        yield

    @asynccontextmanager
    async def of_binding(
        self, new: Object, old: Object | None, write: Write
    ) -> AsyncIterator[None]:
        kind, name = new["roleRef"].get("kind"), new["roleRef"].get("name", "")
        namespace = write.namespace if kind == "Role" else ""
        # Validation, which comes next, refuses any other reference.
        is_valid = name and (kind == "ClusterRole" or namespace)
        if is_valid and not _is_exempt(new, old, write):
            plural = f"{kind.lower()}s"
            if not await self._may("bind", plural, name, write):
                role = await self.api.objects(GROUP, plural).get(name, namespace)
                if (role := role or assumed.find(kind, name, namespace)) is None:
                    # kube-apiserver names the missing role under the binding's resource.
                    raise not_found(write.resource.group_resource, name)
                await self._require(role.get("rules") or (), new, write)
        yield

    async def _may(self, verb: str, plural: str, name: str, write: Write) -> bool:
        access = Access(
            user=write.user,
            verb=verb,
            is_resource=True,
            group=GROUP,
            version="*",
            resource=plural,
            namespace=write.namespace,
            name=name,
        )
        return (await self.api.context.call(AUTHORIZE, access)).decision == Verdict.ALLOW

    async def _require(
        self, rules: Sequence[Object], obj: Object, write: Write, why: str = ""
    ) -> None:
        grant = Grant(user=write.user, namespace=write.namespace, rules=orjson.dumps(rules))
        unheld = await self.api.context.call(FIND_UNHELD, grant)
        if not unheld.rules:
            return
        if not why:
            groups = " ".join(f'"{group}"' for group in write.user.groups)
            who = f'user "{write.user.name}" (groups=[{groups}])'
            lines = "\n".join(sorted(unheld.rules))
            why = f"{who} is attempting to grant RBAC permissions not currently held:\n{lines}"
            if unheld.errors:
                why += f"; resolution errors: [{', '.join(unheld.errors)}]"
        raise forbidden(write.resource.group_resource, obj["metadata"].get("name", ""), why)
