"""NetworkPolicies."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.rules.cidrs import cidr, cidr_warnings, parse_cidr
from kubestage_registry.rules.defaults import defaults, for_each
from kubestage_registry.rules.kinds import kind, spec_of
from kubestage_registry.rules.tables import AGE, NAME, column, selector_text
from kubestage_registry.strategy import Table


def _default_types(spec: Object) -> None:
    spec.setdefault("policyTypes", ["Ingress", "Egress"] if "egress" in spec else ["Ingress"])


_traffic_defaults = for_each(defaults(ports=for_each(defaults(protocol="TCP"))))


def _end_port_errors(port: Object) -> r.Errors:
    first, last = port.get("port"), port.get("endPort")
    if last is None:
        return
    if not isinstance(first, int):
        yield FieldError.invalid("endPort", last, "needs `port` to be a number")
    elif last < first:
        yield FieldError.invalid("endPort", last, "must be greater than or equal to `port`")
    else:
        yield from r.under("endPort", r.port_number(last))


def _exception_errors(block: Object) -> r.Errors:
    if (whole := parse_cidr(block.get("cidr", ""))) is None:
        return
    for index, text in enumerate(block.get("except", ())):
        part = parse_cidr(text)
        if part is None or part[0] not in whole or part.prefixlen <= whole.prefixlen:
            yield FieldError.invalid(f"except[{index}]", text, "must be a strict subset of `cidr`")


def _peer_errors(peer: Object) -> r.Errors:
    if not peer:
        yield FieldError.required("", "must specify a peer")
    elif "ipBlock" in peer and len(peer) > 1:
        yield FieldError.forbidden("", "may not specify both ipBlock and another peer")


_ports = r.each(r.fields(_end_port_errors, protocol=r.protocol, port=r.port_number_or_name))
_peers = r.each(
    r.fields(
        _peer_errors,
        podSelector=r.label_selector,
        namespaceSelector=r.label_selector,
        ipBlock=r.fields(_exception_errors, cidr=r.required(cidr)),
    )
)
_spec = r.fields(
    podSelector=r.label_selector,
    ingress=r.each(r.fields(ports=_ports, **{"from": _peers})),
    egress=r.each(r.fields(ports=_ports, to=_peers)),
    policyTypes=r.first_of(
        r.must(lambda types: len(types) <= 2, "may not specify more than two policyTypes"),
        r.each(r.one_of("Ingress", "Egress")),
    ),
)


def _warnings(policy: Object) -> Iterator[str]:
    for direction, side in (("ingress", "from"), ("egress", "to")):
        for position, traffic in enumerate(policy["spec"].get(direction, ())):
            for index, peer in enumerate(traffic.get(side, ())):
                block = peer.get("ipBlock", {})
                path = f"spec.{direction}[{position}].{side}[{index}].ipBlock"
                yield from cidr_warnings(f"{path}.cidr", block.get("cidr", ""))
                for number, text in enumerate(block.get("except", ())):
                    yield from cidr_warnings(f"{path}.except[{number}]", text)


NETWORK_POLICY = kind(
    r.fields(spec=_spec),
    warn=_warnings,
    defaults=defaults(
        spec=defaults(_default_types, ingress=_traffic_defaults, egress=_traffic_defaults)
    ),
    generation=spec_of,
    table=Table.of(
        NAME,
        column("Pod-Selector", "Its pods.", lambda obj: selector_text(obj["spec"]["podSelector"])),
        AGE,
    ),
)
