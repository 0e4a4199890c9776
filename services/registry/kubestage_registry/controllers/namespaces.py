"""Gives each namespace its default service account, and empties it when it is deleted."""

from kubestage.api.errors import internal
from kubestage.api.objects import Object, dig
from kubestage_registry.api import Api
from kubestage_registry.controllers.work import (
    Worker,
    objects_of,
    stored_resources,
    undefined_collections,
    unless_gone,
)
from kubestage_registry.reactions import alone
from kubestage_registry.storage.flaws import Unreadable

_FINALIZER = "kubernetes"
_IN_BACKGROUND = {"propagationPolicy": "Background"}


def _finalize(namespace: Object) -> None:
    spec = namespace["spec"]
    spec["finalizers"] = [each for each in spec.get("finalizers", ()) if each != _FINALIZER]


def install(api: Api) -> None:
    namespaces, accounts = api.objects("", "namespaces"), api.objects("", "serviceaccounts")

    async def settle(name: str) -> bool:
        if (namespace := await namespaces.get(name)) is None:
            return True
        if "deletionTimestamp" not in namespace["metadata"]:
            with alone(name):
                await accounts.ensure({"metadata": {"name": "default", "namespace": name}})
        elif _FINALIZER in (dig(namespace, "spec", "finalizers") or ()):
            if await _delete_contents(api, name):
                return False
            await namespaces.modify(name, "", _finalize, subresource="finalize")
        return True

    def on_account(name: str, namespace: str, account: Object | None) -> None:
        if account is None and name == "default":
            worker.add(namespace)

    api.catalog.neighbours.empties_namespaces = True
    worker = Worker(api, "keeping namespaces", settle)
    api.follow("", "namespaces", lambda name, _namespace, _obj: worker.add(name))
    api.follow("", "serviceaccounts", on_account)


async def _delete_contents(api: Api, namespace: str) -> bool:
    """Whether there were any. If some cannot be read, it deletes the rest and raises Unreadable."""
    found, prefix = False, f"{namespace}/"
    for cache in api.storage.all:
        await cache.catch_up()
    unreadable = any(each.count(prefix) for each in undefined_collections(api))
    # Pods go first, while the policies that confine them still stand.
    for served in sorted(stored_resources(api), key=lambda each: each.family.collection != "pods"):
        if served.resource.namespaced:
            for entry in served.collection.snapshot(prefix):
                found, name = True, entry.key.partition("/")[2]
                try:
                    with unless_gone():
                        await objects_of(served).delete(name, namespace, _IN_BACKGROUND)
                except Unreadable:
                    unreadable = True
    if unreadable:
        raise Unreadable(internal(f"{namespace} holds objects that cannot be read"))
    return found
