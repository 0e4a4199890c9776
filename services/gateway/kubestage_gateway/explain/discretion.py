"""Keeps out of an explanation whatever its caller could not read."""

import asyncio

from kubestage.api.objects import Object
from kubestage.api.rbac import GROUP as RBAC
from kubestage.contracts.authz import AUTHORIZE
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User
from kubestage.runtime import Context

_ADMISSION = "admissionregistration.k8s.io"
_CONFIGURED_BY = {"webhook": "webhookconfigurations", "policy": "admissionpolicies"}
_HARMLESS = ("stage", "topic", "phase", "seconds", "authorizer", "decision")


class Discretion:
    def __init__(self, context: Context, caller: User, target: Access) -> None:
        self._context = context
        self._caller = caller
        self._target = target

    async def _may(
        self, verb: str, group: str, resource: str, name: str = "", namespace: str = ""
    ) -> bool:
        access = Access(user=self._caller, verb=verb, is_resource=True, group=group)
        access.resource, access.name, access.namespace = resource, name, namespace
        return (await self._context.call(AUTHORIZE, access)).decision == Verdict.ALLOW

    async def _may_read_all(self, finding: Object) -> bool:
        match finding["stage"], finding["topic"]:
            case (_, "time") | ("authn", "user") | ("registry", "defaults") | (_, "plugin"):
                return True
            case "authz", "decision":
                # A refusal gives its reason anyway. An allowance's names a binding.
                return bool(finding["decision"] != "allow")
            case "authz", "rbac":
                parts = (finding["binding"], finding["role"])
                reads = (
                    self._may(
                        "get", RBAC, f"{each['kind'].lower()}s", each["name"], each["namespace"]
                    )
                    for each in parts
                )
                return all(await asyncio.gather(*reads))
            case "gateway", "flow":
                return await self._may("list", "flowcontrol.apiserver.k8s.io", "flowschemas")
            case "admission", topic:
                phase = finding.get("phase", "validating")
                resource = _CONFIGURED_BY.get(topic.partition("-")[0], "")
                return await self._may("list", _ADMISSION, phase + resource)
        return False

    async def shown(self, finding: Object) -> Object:
        shown = finding
        if not await self._may_read_all(finding):
            # A refusal's words reach its caller in any case.
            shown = {key: finding[key] for key in (*_HARMLESS, "denied") if key in finding}
            shown["hidden"] = True
        target = self._target
        if "changes" in shown and target.verb != "create":
            # They can quote the stored object.
            where = (target.group, target.resource, target.name, target.namespace)
            if not await self._may("get", *where):
                shown = {key: value for key, value in shown.items() if key != "changes"}
        return shown
