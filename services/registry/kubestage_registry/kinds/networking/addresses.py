"""IPAddresses and ServiceCIDRs: the records of Service allocation."""

from dataclasses import replace

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.rules.cidrs import canonical_cidr, is_canonical_ip, parse_cidr
from kubestage_registry.rules.kinds import keep_all_but_status, kind
from kubestage_registry.rules.tables import AGE, NAME, column, listed
from kubestage_registry.strategy import Create, Table, Update


def _address_problems(name: str) -> list[str]:
    return [] if is_canonical_ip(name) else ["must be an IP address in its canonical form"]


def _parent(address: Object) -> str:
    parent = address["spec"]["parentRef"]
    resource = ".".join(filter(None, (parent["resource"], parent.get("group")))).lower()
    return "/".join(filter(None, (resource, parent.get("namespace"), parent["name"])))


_ADDRESSES = Table.of(NAME, column("ParentRef", "What holds the address.", _parent), AGE)
IP_ADDRESS = kind(
    r.fields(
        spec=r.fields(
            parentRef=r.required(
                r.fields(
                    group=r.dns_subdomain,
                    resource=r.required(r.path_segment),
                    name=r.required(r.path_segment),
                    namespace=r.path_segment,
                )
            )
        )
    ),
    r.immutable("spec.parentRef"),
    name=_address_problems,
    # As in kube-apiserver, a row ends with an age that has no column.
    table=replace(_ADDRESSES, columns=_ADDRESSES.columns[:-1]),
)


def _one_of_each_family(cidrs: list[str]) -> bool:
    return len({network.version for text in cidrs if (network := parse_cidr(text))}) == len(cidrs)


_cidrs = r.first_of(
    r.must(lambda cidrs: len(cidrs) <= 2, "may only hold up to 2 values"),
    r.all_of(
        r.each(canonical_cidr),
        r.must(
            lambda cidrs: len(cidrs) < 2 or _one_of_each_family(cidrs),
            "may hold no more than one range of each IP family",
        ),
    ),
)
_SERVICE_CIDR = r.fields(spec=r.fields(cidrs=r.required(_cidrs)))


def _range_changes(new: Object, old: Object) -> r.Errors:
    """The only change allowed is to add a range of the other family."""
    cidrs, before = new["spec"].get("cidrs", []), old["spec"]["cidrs"]
    if len(cidrs) != len(before) and (len(before), len(cidrs)) != (1, 2):
        yield FieldError.immutable("spec.cidrs", cidrs)
        return
    changed = [index for index, text in enumerate(before) if cidrs[index] != text]
    for index in changed:
        yield FieldError.immutable(f"spec.cidrs[{index}]", cidrs[index])
    if len(cidrs) > len(before) and not changed:
        yield from _SERVICE_CIDR(new)


SERVICE_CIDR = kind(
    create=Create(validate=_SERVICE_CIDR, keeps_status=True),
    update=Update(validate=_range_changes, reset_fields=(), takes_status=True),
    subresources={"status": Update(keep_all_but_status)},
    rechecks_prefix=False,
    table=Table.of(
        NAME, column("CIDRs", "Its ranges.", lambda obj: listed(obj["spec"].get("cidrs"))), AGE
    ),
)
