"""Pod templates: what every kind that holds one shares, and the PodTemplate kind itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage.flags.gates import Gates
from kubestage_registry.kinds.pods import annotations, gates
from kubestage_registry.kinds.pods.defaults import template_defaults
from kubestage_registry.kinds.pods.spec import spec_errors
from kubestage_registry.kinds.pods.warnings import pod_warnings
from kubestage_registry.rules import Errors, Rule, fields, ratcheted, under
from kubestage_registry.rules import meta as meta_rules
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.resources import Meaning
from kubestage_registry.rules.tables import NAME, Cell, column, labels_text
from kubestage_registry.strategy import Column, Create, Delete, Strategy, Table, Update, Write

_metadata = fields(labels=meta_rules.labels, annotations=meta_rules.annotations)


def template_rule(allow_privileged: bool) -> Rule:
    def check(template: Object) -> Errors:
        metadata, spec = template["metadata"], template["spec"]
        yield from _metadata(metadata)
        yield from under("spec", spec_errors(spec, allow_privileged))
        if values := metadata.get("annotations"):
            yield from under("annotations", annotations.annotation_errors(values, spec))
            yield from under("spec", annotations.seccomp_mismatches(values, spec))
            yield from under("spec", annotations.app_armor_mismatches(values, spec))
        if "ephemeralContainers" in spec:
            why = "ephemeral containers not allowed in pod template"
            yield FieldError.forbidden("spec.ephemeralContainers", why)

    return check


def name_warnings(obj: Object) -> Iterator[str]:
    if problems := names.dns_label(obj["metadata"].get("name", "")):
        yield f"metadata.name: it goes into pods' hostnames, so a DNS label is best: {problems}"


@dataclass(frozen=True)
class TemplateAt:
    """Where a kind keeps its pod template."""

    path: str

    def of(self, obj: Object) -> Object:
        return dig(obj, *self.path.split(".")) or {}

    def drop_gated(self, obj: Object, write: Write | None = None) -> None:
        gates.SPEC.on_create(self.of(obj).get("spec", {}), write)

    def drop_newly_gated(self, new: Object, old: Object, write: Write | None = None) -> None:
        gates.SPEC.on_update(self.of(new).get("spec", {}), self.of(old).get("spec", {}), write)

    def under(self, features: Gates, strategy: Strategy) -> Strategy:
        """With the defaults that these gates add to its template."""
        added = gates.with_defaults(strategy.defaults, features, f"{self.path}.spec")
        return replace(strategy, defaults=added)

    def warnings(self, obj: Object) -> Iterator[str]:
        return pod_warnings(self.of(obj), f"{self.path}.")

    def columns(self, *, wide: bool = True) -> tuple[tuple[Column, Cell], ...]:
        def joined(key: str) -> Cell:
            return lambda obj: ",".join(
                each.get(key, "") for each in dig(self.of(obj), "spec", "containers") or ()
            )

        return (
            column("Containers", "The template's containers.", joined("name"), wide=wide),
            column("Images", "The images that they run.", joined("image"), wide=wide),
        )


def spec_of(obj: Object) -> Meaning:
    return Meaning(obj["spec"])


def if_changed(
    part: Callable[[Object], object], warn: Callable[[Object], Iterator[str]]
) -> Callable[[Object, Object], Iterator[str]]:
    """An update is warned again only when it changes that part."""
    return lambda new, old: warn(new) if part(new) != part(old) else iter(())


def strategy(template: Rule) -> Strategy:
    place, rule = TemplateAt("template"), fields(template=template)

    def template_of(obj: Object) -> Meaning:
        return Meaning(obj["template"])

    return kind(
        defaults=defaults(template=template_defaults),
        rechecks_prefix=False,
        generation=template_of,
        create=Create(place.drop_gated, rule, place.warnings),
        update=Update(
            place.drop_newly_gated, ratcheted(rule), if_changed(template_of, place.warnings)
        ),
        delete=Delete(returns_object=True),
        table=Table.of(
            NAME,
            *place.columns(wide=False),
            column(
                "Pod Labels",
                "The labels that its pods get.",
                lambda obj: labels_text(dig(obj, "template", "metadata", "labels")),
            ),
        ),
    )
