"""HorizontalPodAutoscalers. Everything is said of v2; a v1 object is converted to be judged."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.autoscaling import rules, versions
from kubestage_registry.kinds.autoscaling.table import TABLE
from kubestage_registry.rules import updating
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.versions import judged_as
from kubestage_registry.strategy import Update, keep_spec

_GROUP, _PLURAL = "autoscaling", "horizontalpodautoscalers"


def install(api: Api) -> None:
    reaches_zero = api.context.gates["HPAScaleToZero"]
    changes = updating(rules.SCALING_TO_ZERO) if reaches_zero else rules.update_errors
    v2 = kind(
        rules.SCALING_TO_ZERO if reaches_zero else rules.AUTOSCALER,
        gated=rules.GATED,
        update=Update(rules.GATED.on_update, changes),
        subresources={"status": Update(keep_spec, updating(rules.STATUS))},
        defaults=rules.set_defaults,
        rechecks_prefix=False,
        table=TABLE,
    )
    v1 = judged_as(v2, versions.to_v2, versions.to_v1, defaults=versions.set_v1_defaults)
    api.define(_GROUP, _PLURAL, v2, "v2")
    api.define(_GROUP, _PLURAL, v1, "v1")
    api.conversion(_GROUP, _PLURAL, versions.convert)
