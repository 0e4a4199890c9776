"""Where a pod may run: affinities, spreading and gates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from kubestage.api.fielderrors import FieldError
from kubestage.api.names import LONGEST_LABEL
from kubestage.api.objects import Object
from kubestage_registry.rules import (
    Errors,
    all_of,
    between,
    dns_label,
    each,
    fields,
    label_selector,
    one_of,
    positive,
    qualified_name,
    required,
    under,
    unique,
)
from kubestage_registry.rules.placement import node_selector, preferred_node_term

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_OPERATORS = {"matchLabelKeys": "In", "mismatchLabelKeys": "NotIn"}

_keys = each(qualified_name)


def _selector_keys(selector: Object) -> list[str]:
    expressions = selector.get("matchExpressions", ())
    return [*selector.get("matchLabels", ()), *(each["key"] for each in expressions)]


def _label_key_errors(term: Object) -> Errors:
    """The keys whose values, taken from the pod's own labels, are added to a term's selector."""
    selector = term.get("labelSelector")
    for listing in _OPERATORS.keys() & term.keys():
        if selector is None:
            yield FieldError.forbidden(listing, "must not be specified without labelSelector")
        else:
            yield from under(listing, _keys(term[listing]))
    if "matchLabelKeys" not in term:
        return
    selected = Counter(_selector_keys(selector or {}))
    mismatched = set(term.get("mismatchLabelKeys", ()))
    for index, key in enumerate(term["matchLabelKeys"]):
        # Once is what merging the key into the selector leaves.
        if selected[key] > 1:
            yield FieldError.invalid(
                f"[{index}]", key, "is in both matchLabelKeys and labelSelector"
            )
        if key in mismatched:
            why = "is in both matchLabelKeys and mismatchLabelKeys"
            yield FieldError.invalid(f"matchLabelKeys[{index}]", key, why)


def _namespaces(term: Object) -> Errors:
    for name in term.get("namespaces", ()):
        yield from under("namespace", dns_label(name))


_weight = between(1, 100)
_pod_term = fields(
    _label_key_errors,
    _namespaces,
    labelSelector=label_selector,
    namespaceSelector=label_selector,
    topologyKey=all_of(required(detail="can not be empty"), qualified_name),
)
_pod_affinity = fields(
    **{
        REQUIRED: each(_pod_term),
        PREFERRED: each(fields(weight=_weight, podAffinityTerm=_pod_term)),
    }
)
affinity = fields(
    nodeAffinity=fields(
        **{
            REQUIRED: node_selector,
            PREFERRED: each(fields(weight=_weight, preference=preferred_node_term)),
        }
    ),
    podAffinity=_pod_affinity,
    podAntiAffinity=_pod_affinity,
)


def _min_domains(constraint: Object) -> Errors:
    if "minDomains" in constraint and constraint["whenUnsatisfiable"] != "DoNotSchedule":
        why = "can only be used when whenUnsatisfiable is DoNotSchedule"
        yield FieldError.invalid("minDomains", constraint["minDomains"], why)


def _distinct_constraints(constraints: Sequence[Object]) -> Errors:
    pairs = [(each["topologyKey"], each["whenUnsatisfiable"]) for each in constraints]
    last = {pair: index for index, pair in enumerate(pairs)}
    for index, pair in enumerate(pairs):
        if last[pair] != index:
            path = f"[{index}].{{topologyKey, whenUnsatisfiable}}"
            yield FieldError.duplicate(path, f"{{{', '.join(pair)}}}")


_inclusion = one_of("Honor", "Ignore")
spread_constraints = all_of(
    _distinct_constraints,
    each(
        fields(
            _min_domains,
            _label_key_errors,
            maxSkew=positive,
            topologyKey=required(detail="can not be empty"),
            whenUnsatisfiable=one_of("DoNotSchedule", "ScheduleAnyway"),
            minDomains=positive,
            nodeAffinityPolicy=_inclusion,
            nodeTaintsPolicy=_inclusion,
            labelSelector=label_selector,
        )
    ),
)
gates = all_of(each(lambda gate: qualified_name(gate["name"])), unique("name", at=""))


def pod_terms(spec: Object) -> Iterator[tuple[str, Object]]:
    """Each term that selects other pods, after its path in the spec."""
    for kind in ("podAffinity", "podAntiAffinity") if "affinity" in spec else ():
        terms = spec["affinity"].get(kind, {})
        for index, term in enumerate(terms.get(REQUIRED, ())):
            yield f"affinity.{kind}.{REQUIRED}[{index}]", term
        for index, weighted in enumerate(terms.get(PREFERRED, ())):
            yield (
                f"affinity.{kind}.{PREFERRED}[{index}].podAffinityTerm",
                weighted["podAffinityTerm"],
            )
    for index, constraint in enumerate(spec.get("topologySpreadConstraints", ())):
        yield f"topologySpreadConstraints[{index}]", constraint


def merge_label_keys(spec: Object, labels: Mapping[str, str], in_spreading: bool = True) -> None:
    """Puts a new pod's own labels into the selectors that ask for them."""
    for path, term in pod_terms(spec):
        if path.startswith("topologySpreadConstraints") and not in_spreading:
            continue
        for listing, operator in _OPERATORS.items() if "labelSelector" in term else ():
            for key in filter(labels.__contains__, term.get(listing, ())):
                # A value that is too long is refused anyway, and need not be copied whole.
                value = labels[key][: LONGEST_LABEL + 1]
                requirement = {"key": key, "operator": operator, "values": [value]}
                term["labelSelector"].setdefault("matchExpressions", []).append(requirement)
