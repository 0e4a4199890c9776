"""A policy can reveal its parameters, so whoever names them must be able to read them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from kubestage.api.errors import invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import GroupVersionKind, Object, dig
from kubestage.api.users import MASTERS
from kubestage.contracts.authz import AUTHORIZE
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage_registry.api import Api
from kubestage_registry.strategy import Strategy, Write

GROUP = "admissionregistration.k8s.io"


def _is_newly_named(new: Object, old: Object | None, write: Write, *keys: str) -> bool:
    changed = any(dig(new, "spec", key) != dig(old, "spec", key) for key in keys)
    exempt = write.subresource or MASTERS in write.user.groups
    return changed and not exempt and dig(new, "spec", keys[0]) is not None


@dataclass(frozen=True)
class Parameters:
    api: Api
    policies: str

    def guarding_policy(self, strategy: Strategy) -> Strategy:
        @asynccontextmanager
        async def guard(new: Object, old: Object | None, write: Write) -> AsyncIterator[None]:
            if _is_newly_named(new, old, write, "paramKind"):
                await self._require(new, write, "paramKind", new, "*", "*")
            yield

        return replace(strategy, transaction=guard)

    def guarding_binding(self, strategy: Strategy) -> Strategy:
        @asynccontextmanager
        async def guard(new: Object, old: Object | None, write: Write) -> AsyncIterator[None]:
            if _is_newly_named(new, old, write, "paramRef", "policyName"):
                policies = self.api.objects(GROUP, self.policies, write.resource.version)
                named, reference = new["spec"].get("policyName"), new["spec"]["paramRef"]
                policy = await policies.get(named) if named else None
                where = (reference.get("namespace", ""), reference.get("name", ""))
                await self._require(new, write, "paramRef", policy, *where)
            yield

        return replace(strategy, transaction=guard)

    async def _require(
        self,
        obj: Object,
        write: Write,
        field: str,
        policy: Object | None,
        namespace: str,
        name: str,
    ) -> None:
        """What is not known yet could turn out to be anything, and needs the right to it all."""
        group = version = plural = "*"
        if named := dig(policy, "spec", "paramKind"):
            kind = GroupVersionKind.of(named.get("apiVersion", ""), named.get("kind", ""))
            group, version = kind.group, kind.version
            served = (each.resource for each in self.api.catalog)
            plural = next((each.plural for each in served if each.gvk == kind), "*")
        access = Access(
            user=write.user,
            verb="get",
            is_resource=True,
            group=group,
            version=version,
            resource=plural,
            namespace=namespace,
            name=name,
        )
        if (await self.api.context.call(AUTHORIZE, access)).decision != Verdict.ALLOW:
            why = f'user "{write.user.name}" must have "get" permission on all that {field} names'
            error = FieldError.forbidden(f"spec.{field}", why)
            raise invalid(GROUP, write.resource.kind, obj["metadata"].get("name", ""), [error])
