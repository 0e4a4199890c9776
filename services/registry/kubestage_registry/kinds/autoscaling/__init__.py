"""HorizontalPodAutoscalers. Everything is said of v2; a v1 object is converted to be judged."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.autoscaling import rules, versions
from kubestage_registry.kinds.autoscaling.table import TABLE
from kubestage_registry.rules import updating
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.versions import judged_as
from kubestage_registry.strategy import Update, keep_spec

_GROUP, _PLURAL = "autoscaling", "horizontalpodautoscalers"

_V2 = kind(
    rules.AUTOSCALER,
    gated=rules.GATED,
    update=Update(rules.GATED.on_update, rules.update_errors),
    subresources={"status": Update(keep_spec, updating(rules.STATUS))},
    defaults=rules.set_defaults,
    rechecks_prefix=False,
    table=TABLE,
)
_V1 = judged_as(_V2, versions.to_v2, versions.to_v1, defaults=versions.set_v1_defaults)


def install(api: Api) -> None:
    api.define(_GROUP, _PLURAL, _V2, "v2")
    api.define(_GROUP, _PLURAL, _V1, "v1")
    api.conversion(_GROUP, _PLURAL, versions.convert)
