"""Ingresses and IngressClasses."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.kinds.services.rules import hostname, status_warnings
from kubestage_registry.kinds.services.table import balancer_addresses
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import annotation, kind, rechecking, spec_of
from kubestage_registry.rules.tables import AGE, NAME, NONE, column, listed, value_at
from kubestage_registry.strategy import Create, Table, Update, keep_spec

_CLASS_ANNOTATION = "kubernetes.io/ingress.class"
_HOSTS_SHOWN = 3

_reference = r.fields(
    apiGroup=r.dns_subdomain, kind=r.required(r.path_segment), name=r.required(r.path_segment)
)


def _service_port_errors(service: Object) -> r.Errors:
    port = service.get("port", {})
    if len(port) == 2:
        yield FieldError.invalid("", "", "cannot set both port name & port number")
    elif not port:
        yield FieldError.required("", "port name or number is required")
    else:
        rule = r.fields(name=r.port_name, number=r.port_number)
        yield from r.under("service.port", rule(port))


_backend = r.first_of(
    r.must(lambda backend: len(backend) == 1, "must have either a resource or a service"),
    r.fields(
        lambda backend: _service_port_errors(backend["service"]) if "service" in backend else (),
        resource=_reference,
        service=r.fields(name=r.required(r.dns_1035_label)),
    ),
)
_absolute = r.must(lambda path: path.startswith("/"), "must be an absolute path")
_plain_path = r.fields(
    path=r.always(
        "",
        _absolute,
        r.must(
            lambda path: not re.search(r"//|/\.\.?(/|\Z)|%2[fF]", path),
            "must not contain '//', '%2f', or a segment that is '.' or '..'",
        ),
    )
)
_PATH_TYPES = {
    "Exact": _plain_path,
    "ImplementationSpecific": r.fields(path=_absolute),
    "Prefix": _plain_path,
}
_path = r.when(
    lambda path: path.get("pathType") is None,
    r.fields(pathType=r.required(detail="pathType must be specified")),
    r.fields(r.by("pathType", _PATH_TYPES), pathType=r.one_of(*_PATH_TYPES), backend=_backend),
)
_host = r.when(
    lambda host: host.startswith("*."),
    r.first_of(
        r.must(lambda host: len(host) <= 253, "must be no more than 253 characters"),
        lambda host: r.dns_subdomain(host[2:]),
    ),
    r.dns_subdomain,
)


def _has_destination(spec: Object) -> r.Errors:
    if "rules" not in spec and "defaultBackend" not in spec:
        yield FieldError.invalid("", None, "either `defaultBackend` or `rules` must be specified")


_INGRESS = r.fields(
    spec=r.fields(
        _has_destination,
        ingressClassName=r.dns_subdomain,
        defaultBackend=_backend,
        tls=r.each(r.fields(hosts=r.each(_host), secretName=r.dns_subdomain)),
        rules=r.each(
            r.fields(
                host=r.when(lambda host: "*" in host, _host, hostname),
                http=r.fields(paths=r.required(r.each(_path))),
            )
        ),
    )
)


def _class_errors(ingress: Object) -> r.Errors:
    annotated, named = (
        annotation(ingress, _CLASS_ANNOTATION),
        ingress["spec"].get("ingressClassName"),
    )
    if None not in (annotated, named) and annotated != named:
        why = "must match `ingressClassName` when both are specified"
        yield FieldError.invalid(f"annotations.{_CLASS_ANNOTATION}", annotated, why)


def _class_warnings(ingress: Object) -> Iterator[str]:
    annotated = annotation(ingress, _CLASS_ANNOTATION) is not None
    if annotated and "ingressClassName" not in ingress["spec"]:
        yield (
            f'annotation "{_CLASS_ANNOTATION}" is deprecated, '
            "please use 'spec.ingressClassName' instead"
        )


def _hosts(ingress: Object) -> str:
    hosts: list[str] = []
    rules = ingress["spec"].get("rules", ())
    for rule in rules:
        if len(hosts) == _HOSTS_SHOWN:
            return f"{listed(hosts)} + {len(rules) - _HOSTS_SHOWN} more..."
        hosts += [rule["host"]] if "host" in rule else []
    return listed(hosts, "*")


_STATUS = r.fields(
    status=r.fields(loadBalancer=r.fields(ingress=r.each(r.fields(ip=r.ip, hostname=hostname))))
)


def _is_about_a_digit(error: FieldError) -> bool:
    return error.path.endswith(".service.name") and not r.dns_label(str(error.value or ""))


def _relaxed_errors(ingress: Object) -> r.Errors:
    yield from (error for error in _INGRESS(ingress) if not _is_about_a_digit(error))


def _update_errors(new: Object, old: Object) -> r.Errors:
    """A Service's name may start with a digit, if one in the stored rules does."""
    errors = list(_INGRESS(new))
    before = _INGRESS(old) if errors else ()
    relaxed = any(each.path.startswith("spec.rules") and _is_about_a_digit(each) for each in before)
    yield from _relaxed_errors(new) if relaxed else errors


INGRESS = kind(
    update=Update(validate=_update_errors),
    create=Create(validate=r.all_of(_INGRESS, _class_errors), warn=_class_warnings),
    subresources={"status": Update(keep_spec, r.updating(_STATUS), status_warnings)},
    generation=spec_of,
    table=Table.of(
        NAME,
        column("Class", "Its IngressClass.", value_at("spec.ingressClassName", NONE)),
        column("Hosts", "The hosts that its rules match.", _hosts),
        column("Address", "Where it is reached.", lambda obj: listed(balancer_addresses(obj), "")),
        column("Ports", "Its ports.", lambda obj: "80, 443" if "tls" in obj["spec"] else "80"),
        AGE,
    ),
)


def _controller_errors(name: str) -> r.Errors:
    domain, _, path = name.partition("/")
    if not (domain and path):
        yield FieldError.invalid("", name, 'must be a domain-prefixed path (such as "acme.io/foo")')
        return
    yield from r.dns_subdomain(domain)
    if not re.fullmatch(r"[A-Za-z0-9/\-._~%!$&'()*+,;=:]+", path):
        yield FieldError.invalid("", path, "must be a valid URL path")


def _parameters(ingress_class: Object) -> str:
    if (found := ingress_class["spec"].get("parameters")) is None:
        return NONE
    group = f".{found['apiGroup']}" if "apiGroup" in found else ""
    return f"{found['kind']}{group}/{found['name']}"


_SCOPES = {
    "Cluster": r.fields(namespace=r.forbidden("may not be set when `scope` is 'Cluster'")),
    "Namespace": r.fields(namespace=r.required(r.dns_label, empty=(None,))),
}
RELAXED_INGRESS = replace(
    INGRESS,
    create=replace(INGRESS.create, validate=r.all_of(_relaxed_errors, _class_errors)),
    update=rechecking(Update(validate=r.updating(_relaxed_errors))),
)
"""Under RelaxedServiceNameValidation."""
INGRESS_CLASS = kind(
    r.fields(
        spec=r.fields(
            controller=r.required(r.max_bytes(250), _controller_errors),
            parameters=r.fields(_reference, r.by("scope", _SCOPES), scope=r.one_of(*_SCOPES)),
        )
    ),
    r.immutable("spec.controller"),
    defaults=defaults(spec=defaults(parameters=defaults(scope="Cluster"))),
    generation=spec_of,
    table=Table.of(
        NAME,
        column("Controller", "What handles it.", "spec.controller"),
        column("Parameters", "Its configuration.", _parameters),
        AGE,
    ),
)
