"""Checks a definition's names, conversion and status, and what an update may change."""

from collections.abc import Iterator

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.crds.checks.versions import label_errors, version_errors
from kubestage_registry.crds.conditions import APPROVAL, approval_of, has_condition
from kubestage_registry.crds.conversion import REVIEW_VERSIONS, has_usable_bundle
from kubestage_registry.crds.storageform import folded_spec
from kubestage_registry.crds.structure import KEEPS_UNKNOWN, walk
from kubestage_registry.rules.webhooks import client_config_errors

Errors = Iterator[FieldError]

_APPROVAL_RULES = "https://github.com/kubernetes/enhancements/pull/1111"


def definition_errors(crd: Object, old: Object | None = None) -> Errors:
    spec, old_spec = folded_spec(crd["spec"]), old and folded_spec(old["spec"])
    name = crd["metadata"].get("name", "")
    if old is None and name and name != f"{spec['names']['plural']}.{spec['group']}":
        yield FieldError.invalid("metadata.name", name, 'must be spec.names.plural+"."+spec.group')
    yield from _group_errors(spec["group"])
    yield from _choice_errors("spec.scope", spec["scope"], ("Cluster", "Namespaced"))
    for key in ("plural", "singular", "kind", "listKind"):
        if not spec["names"].get(key):
            yield FieldError.required(f"spec.names.{key}")
    yield from name_errors(spec["names"], "spec.names")
    yield from version_errors(spec, old_spec)
    yield from _conversion_errors(spec, old_spec)
    yield from _preserving_errors(crd["spec"], old_spec)
    yield from _stored_version_errors(spec["versions"], crd["status"].get("storedVersions") or [])
    yield from _approval_errors(crd, old)
    if old:
        yield from _change_errors(crd, old)


def name_errors(given: Object, path: str) -> Errors:
    for key in ("plural", "singular", "kind", "listKind"):
        if name := given.get(key):
            yield from label_errors(name, f"{path}.{key}", mixed_case=key in ("kind", "listKind"))
    for key in ("shortNames", "categories"):
        for index, name in enumerate(given.get(key, ())):
            yield from label_errors(name, f"{path}.{key}[{index}]")
    if given["kind"] and given["kind"] == given.get("listKind"):
        why = "kind and listKind may not be the same"
        yield FieldError.invalid(f"{path}.listKind", given["listKind"], why)


def _choice_errors(path: str, value: str, choices: tuple[str, ...]) -> Errors:
    if not value:
        yield FieldError.required(path)
    elif value not in choices:
        yield FieldError.not_supported(path, value, choices)


def _group_errors(group: str) -> Errors:
    if not group:
        yield FieldError.required("spec.group")
    elif problems := names.dns_subdomain(group):
        yield FieldError.invalid("spec.group", group, ",".join(problems))
    elif "." not in group:
        yield FieldError.invalid("spec.group", group, "should be a domain with at least one dot")


def _preserving_errors(spec: Object, old_spec: Object | None) -> Errors:
    """Only a definition from the days of v1beta1 may keep every unknown field."""
    if not spec.get("preserveUnknownFields"):
        return
    field = "spec.preserveUnknownFields"
    schemas = (
        dig(version, "schema", "openAPIV3Schema") or {} for version in spec["versions"] or ()
    )
    if not dig(old_spec, "preserveUnknownFields"):
        why = f"cannot set to true, set {KEEPS_UNKNOWN} to true in spec.versions[*].schema instead"
        yield FieldError.invalid(field, True, why)
    if any("default" in node for schema in schemas for node in walk(schema)):
        yield FieldError.invalid(
            field, True, "must be false in order to use defaults in the schema"
        )
    if (strategy := spec["conversion"]["strategy"]) != "None":
        yield FieldError.invalid(
            "spec.conversion.strategy", strategy, f"must be None if {field} is true"
        )


def _stored_version_errors(versions: list[Object], stored: list[str]) -> Errors:
    field = "status.storedVersions"
    if not stored:
        yield FieldError.invalid(field, stored, "must have at least one stored version")
        return
    unclaimed = set(stored)
    for version in versions:
        if version["storage"] and version["name"] not in unclaimed:
            why = f"must have the storage version {version['name']}"
            yield FieldError.invalid(field, stored, why)
        unclaimed.discard(version["name"])
    for index, name in enumerate(stored):
        if all(version["name"] != name for version in versions):
            why = (
                f"missing from spec.versions; {name} was previously a storage version, and must "
                "remain in spec.versions until a storage migration ensures no data remains "
                f"persisted in {name} and removes {name} from status.storedVersions"
            )
            yield FieldError.invalid(f"{field}[{index}]", name, why)


def _approval_errors(crd: Object, old: Object | None) -> Errors:
    state, field = approval_of(crd), f"metadata.annotations[{APPROVAL}]"
    if old and approval_of(old | {"spec": crd["spec"]}) == state:
        return
    why = f'protected groups must have approval annotation "{APPROVAL}"'
    if state == "MissingAnnotation":
        yield FieldError.required(field, f"{why}, see {_APPROVAL_RULES}")
    elif state == "InvalidAnnotation":
        why += f' with either a URL or a reason starting with "unapproved", see {_APPROVAL_RULES}'
        yield FieldError.invalid(field, crd["metadata"]["annotations"][APPROVAL], why)


def _change_errors(crd: Object, old: Object) -> Errors:
    fixed = ["group", "names.plural"]
    if has_condition(old, "Established"):
        fixed += ["scope", "names.kind"]
        if has_usable_bundle(old) and not has_usable_bundle(crd):
            field = "spec.conversion.webhookClientConfig.caBundle"
            given = dig(crd["spec"], "conversion", "webhook", "clientConfig", "caBundle")
            why = "unable to load root certificates: unable to parse bytes as PEM block"
            yield FieldError.invalid(field, given, why)
    for path in fixed:
        value = dig(crd["spec"], *path.split("."))
        if value != dig(old["spec"], *path.split(".")):
            yield FieldError.immutable(f"spec.{path}", value)


def _conversion_errors(spec: Object, old_spec: Object | None) -> Errors:
    conversion, path = spec["conversion"], "spec.conversion"
    yield from _choice_errors(f"{path}.strategy", conversion["strategy"], ("None", "Webhook"))
    if conversion["strategy"] != "Webhook":
        for key in ("webhookClientConfig", "conversionReviewVersions"):
            if conversion.get(key):
                yield FieldError.forbidden(
                    f"{path}.{key}", "should not be set when strategy is not set to Webhook"
                )
        return
    if (config := conversion.get("webhookClientConfig")) is None:
        yield FieldError.required(
            f"{path}.webhookClientConfig", "required when strategy is set to Webhook"
        )
    else:
        yield from client_config_errors(config, f"{path}.webhookClientConfig")
    offered, field = conversion.get("conversionReviewVersions"), f"{path}.conversionReviewVersions"
    if not offered:
        yield FieldError.required(field)
        return
    for index, name in enumerate(offered):
        if name in offered[:index]:
            yield FieldError.invalid(f"{field}[{index}]", name, "duplicate version")
        yield from label_errors(name, f"{field}[{index}]")
    before = dig(old_spec, "conversion", "conversionReviewVersions") or REVIEW_VERSIONS
    if set(offered).isdisjoint(REVIEW_VERSIONS) and not set(before).isdisjoint(REVIEW_VERSIONS):
        why = f"must include at least one of {', '.join(REVIEW_VERSIONS)}"
        yield FieldError.invalid(field, offered, why)
