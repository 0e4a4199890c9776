"""Releases the finalizers that admission puts on volumes, once nothing uses them."""

from collections.abc import Awaitable, Callable

from kubestage.api.objects import Object, dig
from kubestage_registry.api import Api
from kubestage_registry.controllers.work import Worker, release, waits_on

InUse = Callable[[Api, Object], Awaitable[bool]]


async def _claim_in_use(api: Api, claim: Object) -> bool:
    name, namespace = claim["metadata"]["name"], claim["metadata"]["namespace"]
    return any(
        dig(volume, "persistentVolumeClaim", "claimName") == name
        for pod in await api.objects("", "pods").list(namespace, fields="spec.nodeName!=")
        for volume in pod["spec"].get("volumes", ())
    )


async def _volume_in_use(_: Api, volume: Object) -> bool:
    return bool(dig(volume, "status", "phase") == "Bound")


async def _class_in_use(api: Api, attributes: Object) -> bool:
    volumes = await api.objects("", "persistentvolumes").list()
    claims = await api.objects("", "persistentvolumeclaims").list()
    return any(
        user["spec"].get("volumeAttributesClassName") == attributes["metadata"]["name"]
        for user in (*volumes, *claims)
    )


def _protect(api: Api, group: str, plural: str, finalizer: str, in_use: InUse) -> None:
    objects = api.objects(group, plural)

    async def settle(key: tuple[str, str]) -> bool:
        if (obj := await objects.get(*key)) and waits_on(obj, finalizer):
            if await in_use(api, obj):
                return False
            await release(objects, obj, finalizer)
        return True

    def on_change(name: str, namespace: str, obj: Object | None) -> None:
        if obj and waits_on(obj, finalizer):
            worker.add((name, namespace))

    worker = Worker(api, f"releasing {plural}", settle)
    api.follow(group, plural, on_change)


def install(api: Api) -> None:
    _protect(api, "", "persistentvolumeclaims", "kubernetes.io/pvc-protection", _claim_in_use)
    _protect(api, "", "persistentvolumes", "kubernetes.io/pv-protection", _volume_in_use)
    classes = "volumeattributesclasses"
    _protect(api, "storage.k8s.io", classes, "kubernetes.io/vac-protection", _class_in_use)
