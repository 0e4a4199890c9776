"""Where a Service's traffic goes: core Endpoints, and discovery.k8s.io's EndpointSlices."""

from collections.abc import Iterable, Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.rules import gatedfields
from kubestage_registry.rules.cidrs import endpoint_ip, is_canonical_ip
from kubestage_registry.rules.defaults import defaults, for_each
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, NONE, column
from kubestage_registry.strategy import Create, Table, Update, Write

_SHOWN = 3
_ADDRESS_LISTS = ("addresses", "notReadyAddresses")
_OWN_CONTROLLERS = ("endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io")


def _some(items: list[str], otherwise: str = "<unset>", count: int = 0) -> str:
    """`count` is how many there are, if `items` has only the first few."""
    hidden = (count or len(items)) - _SHOWN
    more = f" + {hidden} more..." if hidden > 0 else ""
    return ",".join(items[:_SHOWN]) + more or otherwise


def _subset_errors(subset: Object) -> r.Errors:
    if not any(key in subset for key in _ADDRESS_LISTS):
        yield FieldError.required("", "must specify `addresses` or `notReadyAddresses`")
    if len(subset.get("ports", ())) > 1:
        yield from r.under("ports", r.each(r.fields(name=r.required()))(subset["ports"]))


_addresses = r.each(r.fields(ip=endpoint_ip, hostname=r.dns_label, nodeName=r.dns_subdomain))
_port = r.fields(name=r.optional(r.dns_label), protocol=r.protocol, appProtocol=r.qualified_name)


def _endpoints_warnings(endpoints: Object) -> Iterator[str]:
    labels = endpoints["metadata"].get("labels", {})
    if labels.get("endpoints.kubernetes.io/managed-by") == "endpoint-controller":
        return
    for position, subset in enumerate(endpoints.get("subsets", ())):
        for key in _ADDRESS_LISTS:
            for index, address in enumerate(subset.get(key, ())):
                yield from r.ip_warnings(f"subsets[{position}].{key}[{index}].ip", address["ip"])


def _targets(endpoints: Object) -> str:
    targets: list[str] = []
    count = 0
    for subset in endpoints.get("subsets", ()):
        ips = [address["ip"] for address in subset.get("addresses", ())]
        hosts = [f"[{ip}]" if ":" in ip else ip for ip in ips]
        ports = subset.get("ports", ())
        paired = [f"{host}:{port['port']}" for port in ports[:_SHOWN] for host in hosts[:_SHOWN]]
        targets += paired if ports else ips
        count += len(ips) * (len(ports) or 1)
    return _some(targets, "" if "subsets" in endpoints else NONE, count)


ENDPOINTS = kind(
    r.fields(
        subsets=r.each(
            r.fields(
                _subset_errors,
                addresses=_addresses,
                notReadyAddresses=_addresses,
                ports=r.each(_port, r.fields(port=r.port_number)),
            )
        )
    ),
    warn=_endpoints_warnings,
    defaults=defaults(subsets=for_each(defaults(ports=for_each(defaults(protocol="TCP"))))),
    create_on_update=True,
    table=Table.of(NAME, column("Endpoints", "Its ready addresses.", _targets), AGE),
)


def _ips_of(version: int) -> r.Rule:
    def in_family(text: str) -> bool:
        address = r.parse_ip(text)
        return address is None or address.version == version

    family = r.must(in_family, f"must be an IPv{version} address")
    canonical = r.must(
        lambda text: version == 4 or is_canonical_ip(text), "must be in canonical form"
    )
    return r.all_of(r.each(r.first_of(endpoint_ip, canonical)), r.each(family, indexed=False))


_domain_name = r.required(
    lambda name: r.dns_subdomain(name.removesuffix(".")),
    r.must(lambda name: "." in name.removesuffix("."), "must have at least two segments"),
    r.must(lambda name: max(map(len, name.split("."))) < 64, "has a segment that is too long"),
)
_ADDRESS_TYPES = {
    name: r.fields(endpoints=r.each(r.fields(addresses=rule)))
    for name, rule in (("FQDN", r.each(_domain_name)), ("IPv4", _ips_of(4)), ("IPv6", _ips_of(6)))
}


def _hints(name_rule: r.Rule) -> r.Rule:
    return r.first_of(r.max_items(8), r.all_of(r.unique("name"), r.each(r.fields(name=name_rule))))


_endpoint = r.fields(
    addresses=r.required(r.max_items(100), detail="must contain at least 1 address"),
    nodeName=r.dns_subdomain,
    hostname=r.dns_label,
    hints=r.fields(forZones=_hints(r.label_value), forNodes=_hints(r.dns_subdomain)),
)
_SLICE = r.fields(
    addressType=r.required(r.one_of(*_ADDRESS_TYPES)),
    endpoints=r.first_of(r.max_items(1000), r.each(_endpoint)),
    ports=r.first_of(r.max_items(20_000), r.all_of(r.unique("name"), r.each(_port))),
)
_typed_addresses = r.by("addressType", _ADDRESS_TYPES)


def _changed_addresses(new: Object, old: Object) -> Iterable[FieldError]:
    """What was stored under a more lenient rule may stay."""
    return _typed_addresses(new) if new.get("endpoints") != old.get("endpoints") else ()


def _drop_topology(new: Object, *_: object) -> None:
    for endpoint in new.get("endpoints") or ():
        endpoint.pop("deprecatedTopology", None)


def _prepare_slice(new: Object, write: Write) -> None:
    gatedfields.ENDPOINT_SLICE.on_create(new, write)
    _drop_topology(new)


def _prepare_slice_update(new: Object, old: Object, write: Write) -> None:
    """Topology was written through a version that is gone, and lasts while the endpoints do."""
    if new.get("endpoints") != old.get("endpoints"):
        new["metadata"]["generation"] = old["metadata"].get("generation", 0) + 1
        _drop_topology(new)
    gatedfields.ENDPOINT_SLICE.on_update(new, old, write)


def _slice_warnings(endpoint_slice: Object, old: Object | None = None) -> Iterator[str]:
    manager = (
        endpoint_slice["metadata"].get("labels", {}).get("endpointslice.kubernetes.io/managed-by")
    )
    if endpoint_slice["addressType"] == "FQDN":
        yield from () if old else ["spec.addressType: FQDN endpoints are deprecated"]
    elif manager not in _OWN_CONTROLLERS:
        for position, endpoint in enumerate(endpoint_slice.get("endpoints") or ()):
            for index, address in enumerate(endpoint["addresses"]):
                yield from r.ip_warnings(f"endpoints[{position}].addresses[{index}]", address)


def _slice_ports(endpoint_slice: Object) -> str:
    ports = endpoint_slice.get("ports") or ()
    return _some([str(port.get("port", port.get("name", "*"))) for port in ports])


def _slice_addresses(endpoint_slice: Object) -> str:
    return _some([ip for each in endpoint_slice.get("endpoints") or () for ip in each["addresses"]])


ENDPOINT_SLICE = kind(
    create=Create(_prepare_slice, r.all_of(_SLICE, _typed_addresses), _slice_warnings),
    update=Update(
        _prepare_slice_update,
        r.updating(_SLICE, _changed_addresses, r.immutable("addressType")),
        _slice_warnings,
    ),
    defaults=defaults(ports=for_each(defaults(name="", protocol="TCP"))),
    generation=lambda obj: (
        [obj.get(key) or None for key in ("addressType", "endpoints", "ports")],
        obj["metadata"].get("labels"),
    ),
    table=Table.of(
        NAME,
        column("AddressType", "IPv4, IPv6 or FQDN.", "addressType"),
        column("Ports", "Its ports.", _slice_ports),
        column("Endpoints", "Its addresses.", _slice_addresses),
        AGE,
    ),
)


def install(api: Api) -> None:
    api.define("", "endpoints", ENDPOINTS)
    api.define("discovery.k8s.io", "endpointslices", ENDPOINT_SLICE)
