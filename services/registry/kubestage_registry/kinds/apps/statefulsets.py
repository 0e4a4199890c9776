"""StatefulSet."""

from collections.abc import Iterator

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.flags.gates import USUAL, Gates
from kubestage_registry.kinds.apps import common
from kubestage_registry.kinds.apps.common import TEMPLATE
from kubestage_registry.kinds.pods.defaults import template_defaults
from kubestage_registry.kinds.pods.templates import if_changed, spec_of
from kubestage_registry.kinds.volumes import claims
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    by,
    dns_label,
    each,
    fields,
    gatedfields,
    must,
    non_negative,
    number_in,
    one_of,
    optional,
    ratcheted,
    updating,
)
from kubestage_registry.rules.defaults import defaults, for_each
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.resources import differences
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Create, Strategy, Table, Update, Write, keep_spec

_RETENTION = "persistentVolumeClaimRetentionPolicy"
_CHANGEABLE = (
    *("replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit"),
    *(_RETENTION, "minReadySeconds"),
)


def _update_defaults(strategy: Object) -> None:
    if "type" not in strategy:
        strategy["type"] = "RollingUpdate"
        strategy.setdefault("rollingUpdate", {})
    if strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy:
        strategy["rollingUpdate"].setdefault("partition", 0)


def _claim_type(claim: Object) -> None:
    claim |= {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}


_defaults = defaults(
    spec=defaults(
        defaults(persistentVolumeClaimRetentionPolicy={}),
        replicas=1,
        revisionHistoryLimit=10,
        podManagementPolicy="OrderedReady",
        updateStrategy=_update_defaults,
        persistentVolumeClaimRetentionPolicy=defaults(whenDeleted="Retain", whenScaled="Retain"),
        volumeClaimTemplates=for_each(defaults(_claim_type, claims.claim_defaults)),
        template=template_defaults,
    )
)


def _with_one_unavailable(stateful_set: Object) -> None:
    _defaults(stateful_set)
    strategy = stateful_set["spec"]["updateStrategy"]
    if strategy["type"] == "RollingUpdate" and "rollingUpdate" in strategy:
        strategy["rollingUpdate"].setdefault("maxUnavailable", 1)


def _prepare_create(stateful_set: Object, write: Write) -> None:
    TEMPLATE.drop_gated(stateful_set, write)
    gatedfields.STATEFUL_SET.on_create(stateful_set, write)


def _prepare_update(new: Object, old: Object, write: Write) -> None:
    TEMPLATE.drop_newly_gated(new, old, write)
    gatedfields.STATEFUL_SET.on_update(new, old, write)


def _with_claims(template: Rule) -> Rule:
    """Its containers can mount a volume for each claim template, over any of the same name."""

    def check(spec: Object) -> Errors:
        made = {
            (name := claim["metadata"].get("name", "")): {
                "name": name,
                "persistentVolumeClaim": {"claimName": name},
            }
            for claim in spec.get("volumeClaimTemplates", ())
        }
        pod = spec["template"]["spec"]
        volumes = [*made.values(), *(v for v in pod.get("volumes", ()) if v["name"] not in made)]
        # The controller overwrites these two, so anything may stand in them.
        overwritten = {"hostname": None, "subdomain": None}
        whole = spec["template"] | {"spec": pod | overwritten | {"volumes": volumes}}
        yield from common.selects(template)(spec | {"template": whole})

    return check


_retention = one_of("Retain", "Delete")
_unavailable = all_of(common.share, must(number_in, "cannot be 0"))
_update_strategy = by(
    "type",
    {
        "OnDelete": fields(
            rollingUpdate=must(lambda _: False, "only allowed for updateStrategy 'RollingUpdate'")
        ),
        "RollingUpdate": fields(
            rollingUpdate=fields(partition=non_negative, maxUnavailable=_unavailable)
        ),
    },
    must(lambda _: False, "must be 'RollingUpdate' or 'OnDelete'"),
)
_only_when_new = fields(
    spec=fields(
        serviceName=optional(dns_label), volumeClaimTemplates=each(fields(spec=claims.claim_spec))
    )
)


def _frozen(new: Object, old: Object) -> Errors:
    parts = [
        {key: value for key, value in obj["spec"].items() if key not in _CHANGEABLE}
        for obj in (new, old)
    ]
    if differences(*parts):
        listed = ", ".join(f"'{key}'" for key in _CHANGEABLE[:-1]) + f" and '{_CHANGEABLE[-1]}'"
        why = f"updates to statefulset spec for fields other than {listed} are forbidden"
        yield FieldError.forbidden("spec", why)


def _warnings(stateful_set: Object) -> Iterator[str]:
    yield from TEMPLATE.warnings(stateful_set)
    for index, claim in enumerate(stateful_set["spec"].get("volumeClaimTemplates", ())):
        yield from claims.spec_warnings(f"spec.volumeClaimTemplates[{index}]", claim["spec"])
    if stateful_set["spec"]["revisionHistoryLimit"] < 0:
        yield "spec.revisionHistoryLimit: a negative value retains all historical revisions"


_status = common.counts(
    *("replicas", "readyReplicas", "currentReplicas", "updatedReplicas", "availableReplicas"),
    at_most={
        **dict.fromkeys(("readyReplicas", "currentReplicas", "updatedReplicas"), ("replicas",)),
        "availableReplicas": ("replicas", "readyReplicas"),
    },
)


def strategy(template: Rule, gates: Gates = USUAL) -> Strategy:
    rule = fields(
        spec=fields(
            _with_claims(all_of(template, common.runs_for_ever)),
            podManagementPolicy=must(
                lambda policy: policy in ("OrderedReady", "Parallel"),
                "must be 'OrderedReady' or 'Parallel'",
            ),
            updateStrategy=_update_strategy,
            persistentVolumeClaimRetentionPolicy=fields(
                whenDeleted=_retention, whenScaled=_retention
            ),
            replicas=non_negative,
            minReadySeconds=non_negative,
            ordinals=fields(start=non_negative),
        )
    )
    return kind(
        defaults=_with_one_unavailable if gates["MaxUnavailableStatefulSet"] else _defaults,
        name=names.dns_label,
        rechecks_prefix=False,
        generation=spec_of,
        create=Create(_prepare_create, all_of(rule, _only_when_new), _warnings),
        update=Update(
            _prepare_update,
            updating(None, ratcheted(rule), _frozen),
            if_changed(spec_of, _warnings),
        ),
        subresources={"status": Update(keep_spec, _status)},
        table=Table.of(
            NAME,
            column("Ready", "Pods that are ready, of those desired.", common.ready_of_desired),
            AGE,
            *TEMPLATE.columns(),
        ),
    )
