"""The resource.k8s.io group: devices, and claims on them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from kubestage.api.errors import invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.api import Api
from kubestage_registry.kinds.resource import claims, devices, v1beta1
from kubestage_registry.rules.versions import judged_as
from kubestage_registry.strategy import Write

_GROUP = "resource.k8s.io"
_ADMIN_LABEL = "resource.kubernetes.io/admin-access"


def install(api: Api) -> None:
    @asynccontextmanager
    async def guard_admin_access(
        new: Object, old: Object | None, write: Write
    ) -> AsyncIterator[None]:
        # An update may not change the spec at all.
        part = "status" if old else "spec"
        held = set(claims.admin_access_paths(old)) if old else set()
        asked = [p for p in claims.admin_access_paths(new) if p.startswith(part) and p not in held]
        if asked and write.gates["DRAAdminAccess"]:
            namespace = await api.objects("", "namespaces").get(write.namespace)
            if dig(namespace, "metadata", "labels", _ADMIN_LABEL) != "true":
                why = f"admin access needs the label `{_ADMIN_LABEL}: true` on the namespace"
                error = FieldError.forbidden(asked[0], why)
                raise invalid(_GROUP, write.resource.kind, write.name, [error])
        yield

    api.define(_GROUP, "deviceclasses", devices.DEVICE_CLASS)
    api.define(_GROUP, "devicetaintrules", devices.TAINT_RULE)
    for plural, strategy in (
        ("resourceclaims", replace(claims.CLAIM, transaction=guard_admin_access)),
        ("resourceclaimtemplates", replace(claims.TEMPLATE, transaction=guard_admin_access)),
        ("resourceslices", devices.RESOURCE_SLICE),
    ):
        if api.context.gates["DRAConsumableCapacity"]:
            strategy = claims.with_distinct_attributes(strategy)
        older = judged_as(
            strategy, v1beta1.to_newer, v1beta1.from_newer, defaults=v1beta1.set_defaults
        )
        api.define(_GROUP, plural, strategy)
        api.define(_GROUP, plural, older, "v1beta1")
        api.conversion(_GROUP, plural, v1beta1.convert)
