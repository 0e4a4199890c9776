"""Records the day since which uses of Secret-based service account tokens have been noted.

The controller manager will not retire an unused token until it knows that day.
"""

from kubestage.api.objects import timestamp
from kubestage_registry.api import Api

_NAME = "kube-apiserver-legacy-service-account-token-tracking"
_CHECK_SECONDS = 300


def install(api: Api) -> None:
    async def ensure_record() -> None:
        metadata = {"name": _NAME, "namespace": "kube-system"}
        today = timestamp().partition("T")[0]
        await api.objects("", "configmaps").ensure({"metadata": metadata, "data": {"since": today}})

    if api.serves("", "v1", "configmaps"):
        api.controller(
            "start-legacy-token-tracking-controller",
            ensure_record,
            every=_CHECK_SECONDS,
            post_start=True,
        )
