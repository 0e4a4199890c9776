"""ResourceClaims and their templates, in the shape of v1."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry import rules as r
from kubestage_registry.kinds.resource import kept, shared
from kubestage_registry.kinds.resource.shared import items
from kubestage_registry.rules import gatedfields
from kubestage_registry.rules.addresses import parse_ip
from kubestage_registry.rules.cidrs import parse_cidr
from kubestage_registry.rules.defaults import defaults, for_each
from kubestage_registry.rules.kinds import keep_all_but_status, kind
from kubestage_registry.rules.placement import node_selector
from kubestage_registry.rules.tables import AGE, NAME, column, listed
from kubestage_registry.strategy import Delete, Strategy, Table, Update, Write

toleration_defaults = defaults(tolerations=for_each(defaults(operator="Equal")))


def default_request(request: Object) -> None:
    if request.setdefault("allocationMode", "ExactCount") == "ExactCount":
        request.setdefault("count", 1)
    toleration_defaults(request)


def _for_requests(change: Callable[[Object], None]) -> Callable[[Object], None]:
    each_request = for_each(defaults(exactly=change, firstAvailable=for_each(change)))
    return defaults(devices=defaults(requests=each_request))


_OPERATORS = {
    "Equal": r.fields(value=r.label_value),
    "Exists": r.fields(value=r.must(lambda _: False, "must be empty when `operator` is Exists")),
}
_toleration = r.fields(
    r.by("operator", _OPERATORS),
    key=r.qualified_name,
    operator=r.one_of(*_OPERATORS),
    effect=r.one_of("NoExecute", "NoSchedule"),
)
_MODES = {
    "All": r.fields(count=r.must(lambda _: False, "may not be set when `allocationMode` is 'All'")),
    "ExactCount": r.fields(count=r.always(0, r.positive)),
}
_exact = r.fields(
    r.by("allocationMode", _MODES),
    allocationMode=r.always("", r.one_of(*_MODES)),
    deviceClassName=r.required(r.dns_subdomain),
    selectors=shared.selectors,
    tolerations=r.each(_toleration),
)
_choices = r.fields(
    exactly=_exact,
    firstAvailable=r.all_of(r.unique("name"), items(8, _exact, r.fields(name=r.dns_label))),
)


def _request_errors(request: Object) -> r.Errors:
    why = "exactly one of `exactly` or `firstAvailable` is required"
    match "exactly" in request, "firstAvailable" in request:
        case False, False:
            yield FieldError.required("", why)
        case True, True:
            yield FieldError.invalid("", None, why)
    yield from _choices(request)


def _request_name(spec: Object) -> r.Rule:
    """A reference to one of the spec's requests, or to one of its alternatives."""
    known: dict[str, set[str]] = {}
    for request in spec["devices"]["requests"] or ():
        alternatives = known.setdefault(request["name"], set())
        alternatives.update(each["name"] for each in request.get("firstAvailable", ()))

    def is_known(name: str) -> bool:
        request, slash, alternative = name.partition("/")
        return name in known or bool(slash and alternative in known.get(request, ()))

    return r.all_of(
        lambda name: r.each(r.dns_label, indexed=False)(name.split("/")),
        r.must(is_known, "must name a request, or a request and one of its subrequests"),
    )


def _request_names(spec: Object) -> r.Rule:
    return r.all_of(r.unique(), items(32, _request_name(spec)))


_attribute = r.all_of(
    shared.attribute_name, r.must(lambda name: not name or "/" in name, "must include a domain")
)
_NO_ATTRIBUTE = "a constraint needs an attribute"
_constraint = r.when(
    lambda constraint: "distinctAttribute" in constraint and "matchAttribute" not in constraint,
    r.fields(distinctAttribute=_attribute),
    r.fields(matchAttribute=r.required(_attribute, empty=(None,), detail=_NO_ATTRIBUTE)),
)
_requests = r.all_of(r.unique("name"), items(32, r.fields(_request_errors, name=r.dns_label)))


def _spec_errors(spec: Object) -> r.Errors:
    names = _request_names(spec)
    devices = r.fields(
        requests=_requests,
        constraints=items(32, _constraint, r.fields(requests=names)),
        config=items(32, r.fields(shared.configuration, requests=names)),
    )
    yield from r.under("devices", devices(spec["devices"]))


def _identity(device: Object) -> tuple[str | None, ...]:
    return tuple(map(device.get, ("driver", "pool", "device", "shareID")))


def _results(claim: Object) -> list[Object]:
    return dig(claim, "status", "allocation", "devices", "results") or []


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    keep_all_but_status(new, old, write)
    status = new["status"]
    # A device that is given back takes its status with it.
    released = set(map(_identity, _results(old))) - set(map(_identity, _results(new)))
    if held := [each for each in status.pop("devices", ()) if _identity(each) not in released]:
        status["devices"] = held
    gatedfields.RESOURCE_CLAIM_STATUS.on_update(new, old, write)


def _is_interface_address(text: str) -> bool:
    address, _, length = text.partition("/")
    return bool(parse_cidr(text)) and f"{parse_ip(address)}/{int(length)}" == text


_uuid = r.matches("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "must be a UUID in lower case")
_device = r.fields(
    driver=shared.driver_name, pool=shared.pool_name, device=r.dns_label, shareID=_uuid
)
_device_status = r.fields(
    _device,
    conditions=r.all_of(r.conditions, r.max_items(8)),
    data=shared.json_object,
    networkData=r.fields(
        interfaceName=r.max_bytes(256),
        hardwareAddress=r.max_bytes(128),
        ips=r.all_of(
            r.unique(),
            items(16, r.must(_is_interface_address, "must be a canonical address and prefix")),
        ),
    ),
)
_consumer = r.fields(resource=r.required(), name=r.required(), uid=r.required())


def _allocation(spec: Object) -> r.Rule:
    source = r.required(r.one_of("FromClaim", "FromClass"))
    return r.fields(
        nodeSelector=node_selector,
        devices=r.fields(
            results=items(32, r.fields(_device, kept.binding, request=_request_name(spec))),
            config=items(
                64, r.fields(shared.configuration, source=source, requests=_request_names(spec))
            ),
        ),
    )


def _status_errors(new: Object, old: Object) -> r.Errors:
    status, before = new["status"], old["status"]
    allocated = set(map(_identity, _results(new)))
    is_allocated = r.must(lambda each: _identity(each) in allocated, "must be an allocated device")
    rule = r.fields(
        reservedFor=r.all_of(r.unique("uid"), items(256, _consumer)),
        devices=r.all_of(
            r.each(_device_status, is_allocated),
            lambda devices: r.unique(at="deviceID")(list(map(_identity, devices))),
        ),
    )
    yield from r.under("status", rule(status))
    consumers, earlier = (
        {frozenset(each.items()) for each in holder.get("reservedFor", ())}
        for holder in (status, before)
    )
    if "reservedFor" in status and "allocation" not in status:
        yield FieldError.forbidden("status.reservedFor", "needs `allocation` to be set")
    elif consumers - earlier and "deletionTimestamp" in new["metadata"]:
        yield FieldError.forbidden("status.reservedFor", "may not grow during deletion")
    if "allocation" in status and "allocation" in before:
        yield from r.immutable("status.allocation")(new, old)
    elif "allocation" in status:
        yield from r.under("status.allocation", _allocation(new["spec"])(status["allocation"]))


def _state(claim: Object) -> str:
    states = {
        "deleted": "deletionTimestamp" in claim["metadata"],
        "allocated": "allocation" in claim["status"],
        "reserved": "reservedFor" in claim["status"],
    }
    return listed((state for state, holds in states.items() if holds), "pending")


def admin_access_paths(obj: Object) -> Iterator[str]:
    """Where a claim or a template, of any version, asks for or is given admin access."""
    for index, request in enumerate(
        dig(obj["spec"].get("spec", obj["spec"]), "devices", "requests") or ()
    ):
        if request.get("exactly", request).get("adminAccess"):
            yield f"spec.devices.requests[{index}].adminAccess"
    for index, result in enumerate(_results(obj)):
        if result.get("adminAccess"):
            yield f"status.allocation.devices.results[{index}].adminAccess"


def with_distinct_attributes(strategy: Strategy) -> Strategy:
    """Where a constraint has two fields to choose from, neither is the one that it lacks."""

    def moved(errors: Iterable[FieldError]) -> r.Errors:
        for error in errors:
            if error.detail == _NO_ATTRIBUTE:
                error = FieldError.required(error.path.rpartition(".")[0], _NO_ATTRIBUTE)
            yield error

    create, update = strategy.create, strategy.update
    return replace(
        strategy,
        create=replace(create, validate=lambda new: moved(create.validate(new))),
        update=replace(update, validate=lambda new, old: moved(update.validate(new, old))),
    )


_template_metadata = r.fields(
    lambda metadata: [
        FieldError.forbidden(key.replace("uid", "uID"), "cannot be set")
        for key, value in metadata.items()
        if value is not None and key not in ("labels", "annotations")
    ],
    labels=r.labels,
    annotations=r.annotations,
)
_spec_defaults = _for_requests(default_request)

CLAIM = kind(
    r.fields(spec=_spec_errors),
    r.immutable("spec"),
    gated=gatedfields.RESOURCE_CLAIM,
    subresources={"status": Update(_prepare_status, _status_errors)},
    defaults=defaults(
        spec=_spec_defaults,
        status=defaults(
            allocation=defaults(devices=defaults(results=for_each(toleration_defaults)))
        ),
    ),
    delete=Delete(returns_object=True),
    table=Table.of(NAME, column("State", "How far it has come.", _state), AGE),
)
TEMPLATE = kind(
    r.fields(
        spec=r.fields(
            spec=_spec_errors,
            metadata=_template_metadata,
        )
    ),
    r.immutable("spec"),
    gated=gatedfields.RESOURCE_CLAIM_TEMPLATE,
    defaults=defaults(spec=defaults(spec=_spec_defaults)),
    delete=Delete(returns_object=True),
    table=Table.of(NAME, AGE),
)
