"""The default roles and bindings. At start, what they lack is added and nothing is taken away."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from functools import partial
from pathlib import Path

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object, clone
from kubestage.api.rbac import GROUP, Rule, unheld
from kubestage.flags.gates import Gates
from kubestage_registry.api import Api
from kubestage_registry.reactions import alone
from kubestage_registry.storage.flaws import Unreadable

DEFAULTS = Path(__file__).with_name("defaults.json")
GATED = Path(__file__).with_name("gated.json")
"""What each feature gate changes in them, when it is not at its default."""
AUTOUPDATE = "rbac.authorization.kubernetes.io/autoupdate"
KINDS = ("ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding")


def _union(present: Sequence[Object] | None, wanted: Sequence[Object]) -> list[Object]:
    return [*(present or ()), *(each for each in wanted if each not in (present or ()))]


def _complete(wanted: Object, obj: Object) -> None:
    metadata = obj["metadata"]
    for key in ("labels", "annotations"):
        metadata[key] = wanted["metadata"].get(key, {}) | (metadata.get(key) or {})
    held = [Rule.of(rule) for rule in obj.get("rules") or ()]
    if missing := list(unheld(held, wanted.get("rules") or ())):
        obj["rules"] = _union(obj.get("rules"), missing)
    if subjects := wanted.get("subjects"):
        obj["subjects"] = _union(obj.get("subjects"), subjects)
    if aggregation := wanted.get("aggregationRule"):
        present = (obj.get("aggregationRule") or {}).get("clusterRoleSelectors")
        selectors = _union(present, aggregation["clusterRoleSelectors"])
        obj["aggregationRule"] = {"clusterRoleSelectors": selectors}
    else:
        obj.pop("aggregationRule", None)


def _place(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["name"], obj["metadata"].get("namespace", "")


async def _all(work: Iterable[Awaitable[None]]) -> None:
    """Everything is done before a failure is raised, and Unreadable hides no other."""
    failures = filter(None, await asyncio.gather(*work, return_exceptions=True))
    for failure in sorted(failures, key=lambda each: isinstance(each, Unreadable)):
        raise failure


async def _reconcile_kind(api: Api, kind: str, defaults: Sequence[Object]) -> None:
    objects = api.objects(GROUP, f"{kind.lower()}s")

    async def settle(wanted: Object) -> None:
        if (present := await objects.get(*_place(wanted))) is not None:
            if (present["metadata"].get("annotations") or {}).get(AUTOUPDATE) == "false":
                return
            if present.get("roleRef") == wanted.get("roleRef"):
                with alone(wanted["metadata"]["name"]):
                    _complete(wanted, completed := clone(present))
                    if completed != present:
                        await objects.modify(*_place(wanted), partial(_complete, wanted))
                return
            options = {"preconditions": {"uid": present["metadata"].get("uid", "")}}
            try:
                await objects.delete(*_place(wanted), options)
            except ApiError as error:
                # Another replica has replaced it.
                if error.code not in (404, 409):
                    raise
        await objects.ensure({"apiVersion": f"{GROUP}/v1", "kind": kind, **wanted})

    await _all(map(settle, defaults))


def default_objects(gates: Gates) -> dict[str, list[Object]]:
    defaults: dict[str, list[Object]] = orjson.loads(DEFAULTS.read_bytes())
    for change in orjson.loads(GATED.read_bytes()) if gates.changed else ():
        # The gates that extend dynamic resource allocation grant nothing without it.
        is_moot = change["gate"].startswith("DRA") and "DynamicResourceAllocation" in gates.changed
        if is_moot or change["gate"] not in gates.changed:
            continue
        objects = defaults[change["kind"]]
        named = [obj for obj in objects if obj["metadata"]["name"] == change["name"]]
        if "object" in change:
            objects[:] = filter(None, (*(o for o in objects if o not in named), change["object"]))
        for role in named if "add" in change else ():
            kept = [rule for rule in role["rules"] if rule not in change["remove"]]
            role["rules"] = _union(kept, change["add"])
    return defaults


async def reconcile(api: Api) -> None:
    defaults = default_objects(api.context.gates)
    await _all(_reconcile_kind(api, kind, defaults[kind]) for kind in KINDS)
