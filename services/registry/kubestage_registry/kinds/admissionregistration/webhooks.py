"""MutatingWebhookConfiguration and ValidatingWebhookConfiguration."""

from collections.abc import Sequence

from kubestage.api.fielderrors import FieldError
from kubestage_registry.kinds.admissionregistration import matching
from kubestage_registry.rules import (
    Errors,
    all_of,
    always,
    between,
    dns_1035_label,
    dns_subdomain,
    each,
    fields,
    first_of,
    label_selector,
    must,
    one_of,
    ratcheted,
    required,
    under,
)
from kubestage_registry.rules.defaults import defaults, for_each
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.rules.webhooks import client_config_errors
from kubestage_registry.strategy import Create, Strategy, Table, Update


def _review_versions(versions: Sequence[str]) -> Errors:
    first: dict[str, int] = {}
    for index, version in enumerate(versions):
        if first.setdefault(version, index) != index:
            yield FieldError.invalid(f"[{index}]", version, "duplicate version")
        else:
            yield from under(f"[{index}]", dns_1035_label(version))
    if not {"v1", "v1beta1"} & set(versions):
        yield FieldError.invalid("", versions, "must include at least one of v1, v1beta1")


_three_parts = must(lambda name: name.count(".") > 1, "must be a domain with three or more parts")

_WEBHOOK = fields(
    name=required(first_of(dns_subdomain, _three_parts)),
    clientConfig=always({}, client_config_errors),
    rules=each(matching.rule),
    failurePolicy=matching.failure_policy,
    matchPolicy=matching.match_policy,
    reinvocationPolicy=matching.reinvocation_policy,
    namespaceSelector=label_selector,
    objectSelector=label_selector,
    sideEffects=required(one_of("None", "NoneOnDryRun"), empty=(None,)),
    timeoutSeconds=between(1, 30),
    admissionReviewVersions=required(_review_versions),
    matchConditions=matching.match_conditions(),
)
_CONFIGURATION = fields(webhooks=all_of(each(_WEBHOOK), matching.unique_names))


def _strategy(**more_defaults: str) -> Strategy:
    webhook = defaults(
        matching.default_selection,
        failurePolicy="Fail",
        timeoutSeconds=10,
        rules=matching.default_rules,
        clientConfig=defaults(service=defaults(port=443)),
        **more_defaults,
    )
    count = column(
        "Webhooks", "How many it has.", lambda obj: len(obj.get("webhooks") or ()), type="integer"
    )
    return kind(
        defaults=defaults(webhooks=for_each(webhook)),
        generation=lambda obj: obj.get("webhooks"),
        prefixed_finalizers=False,
        create=Create(validate=_CONFIGURATION),
        update=Update(validate=ratcheted(_CONFIGURATION)),
        unconditional_update=False,
        table=Table.of(NAME, count, AGE),
    )


MUTATING = _strategy(reinvocationPolicy="Never")
VALIDATING = _strategy()
