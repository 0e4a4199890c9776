"""APIServices, and the local ones that stand for built-in groups and for CRDs."""

from contextlib import suppress

from kubestage import schema
from kubestage.api import names
from kubestage.api.errors import ApiError
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig, timestamp
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.reactions import alone
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import keep_all_but_status, kind
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Create, Table, Update

_GROUP = "apiregistration.k8s.io"
_CRDS = ("apiextensions.k8s.io", "customresourcedefinitions")
_MANAGED = "kube-aggregator.kubernetes.io/automanaged"


def _name_errors(api_service: Object) -> r.Errors:
    spec = api_service.get("spec") or {}
    wanted = f"{spec.get('version', '')}.{spec.get('group', '')}"
    for key in ("name", "generateName"):
        name = api_service["metadata"].get(key)
        if name and name != wanted and not names.path_segment(name):
            why = f'must be `spec.version+"."+spec.group`: "{wanted}"'
            yield FieldError.invalid(f"metadata.{key}", name, why)


def _server_errors(spec: Object) -> r.Errors:
    if not spec.get("group") and spec.get("version") != "v1":
        yield FieldError.required("group", "only v1 may have an empty group")
    bundle, unverified = spec.get("caBundle"), spec.get("insecureSkipTLSVerify")
    if spec.get("service") is None:
        if bundle:
            yield FieldError.invalid("caBundle", "", "local APIs may not have a caBundle")
        if unverified:
            why = "local APIs may not have insecureSkipTLSVerify"
            yield FieldError.invalid("insecureSkipTLSVerify", True, why)
    elif bundle and unverified:
        why = "may not be true if caBundle is present"
        yield FieldError.invalid("insecureSkipTLSVerify", True, why)


_RULE = r.fields(
    _name_errors,
    spec=r.always(
        {},
        r.fields(
            _server_errors,
            group=r.optional(r.dns_subdomain),
            version=r.always("", r.dns_1035_label),
            groupPriorityMinimum=r.always(0, r.between(1, 20000)),
            versionPriority=r.always(0, r.between(1, 1000)),
            service=r.fields(namespace=r.required(), name=r.required(), port=r.port_number),
        ),
    ),
)
_CONDITION = r.fields(status=r.always("", r.one_of("True", "False", "Unknown")))
_STATUS = Update(
    keep_all_but_status,
    r.updating(r.fields(status=r.fields(conditions=r.each(_CONDITION)))),
    reset_fields=(("spec",), ("metadata",)),
)


def _available(api_service: Object) -> Object:
    conditions = dig(api_service, "status", "conditions") or ()
    return next((each for each in conditions if each.get("type") == "Available"), {})


def _is_local(api_service: Object) -> bool:
    return dig(api_service, "spec", "service") is None


def _mark_local(api_service: Object, *_: object) -> None:
    if _is_local(api_service):
        condition = {"type": "Available", "status": "True", "lastTransitionTime": timestamp()}
        condition |= {"reason": "Local", "message": "Local APIServices are always available"}
        api_service["status"] = {"conditions": [condition]}


def _service_cell(api_service: Object) -> str:
    service = dig(api_service, "spec", "service")
    return f"{service['namespace']}/{service['name']}" if service else "Local"


def _available_cell(api_service: Object) -> str:
    condition = _available(api_service)
    status: str = condition.get("status", "Unknown")
    return (
        f"{status} ({condition['reason']})"
        if status != "True" and condition.get("reason")
        else status
    )


API_SERVICE = kind(
    _RULE,
    create=Create(_mark_local, _RULE),
    subresources={"status": _STATUS},
    name=names.path_segment,
    prefixed_finalizers=False,
    unconditional_update=False,
    defaults=defaults(spec=defaults(service=defaults(port=443))),
    table=Table.of(
        NAME,
        column("Service", "The Service that answers for it, or Local.", _service_cell),
        column("Available", "Whether that server answers.", _available_cell),
        AGE,
    ),
)


def _local(group: str, version: str, managed: str) -> Object:
    group_priority, version_priority = schema.group_priority(group, version)
    spec = {"group": group, "version": version}
    return {
        "apiVersion": f"{_GROUP}/v1",
        "kind": "APIService",
        "metadata": {"name": f"{version}.{group}", "labels": {_MANAGED: managed}},
        "spec": spec
        | {"groupPriorityMinimum": group_priority, "versionPriority": version_priority},
    }


class _Registration:
    """One labelled `onstart` is put right when a replica starts, and one labelled `true` always."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._built_in = {
            (each.group, each.version)
            for each in schema.all_resources()
            if each.group != _GROUP and api.serves(*each.gvr)
        }
        self._custom: dict[str, list[tuple[str, str]]] = {}
        self._started = False

    def crd_changed(self, name: str, _: str, crd: Object | None) -> None:
        self._custom.pop(name, None)
        if crd is not None:
            served = (each["name"] for each in crd["spec"]["versions"] if each.get("served"))
            self._custom[name] = [(crd["spec"]["group"], version) for version in served]

    async def _wanted(self) -> dict[str, Object]:
        # A consistent read brings `crd_changed` up to date.
        if self._api.serves(_CRDS[0], "v1", _CRDS[1]):
            await self._api.objects(*_CRDS).get("-")
        custom = (each for versions in self._custom.values() for each in versions)
        managed = dict.fromkeys(custom, "true") | dict.fromkeys(self._built_in, "onstart")
        return {f"{v}.{group}": _local(group, v, how) for (group, v), how in managed.items()}

    async def reconcile(self) -> None:
        objects = self._api.objects(_GROUP, "apiservices")
        stored = {each["metadata"]["name"]: each for each in await objects.readable()}
        wanted, ours = await self._wanted(), ("true",) if self._started else ("true", "onstart")
        for name, new in wanted.items():
            if name not in stored and new["metadata"]["labels"][_MANAGED] in ours:
                with alone(name):
                    await objects.ensure(new)
        for name, old in stored.items():
            with alone(name):
                await self._settle(old, wanted.get(name), ours)
        self._started = True

    async def _settle(self, old: Object, wanted: Object | None, ours: tuple[str, ...]) -> None:
        objects, name = self._api.objects(_GROUP, "apiservices"), old["metadata"]["name"]
        managed = dig(old, "metadata", "labels", _MANAGED) in ours
        if managed and wanted is None:
            if all(each.group != name.partition(".")[2] for each in self._api.catalog.unreadable):
                # Another replica, or a user, may have got there first.
                with suppress(ApiError):
                    options = {"preconditions": {"uid": old["metadata"]["uid"]}}
                    await objects.delete(name, "", options)
        elif managed and wanted and _essence(old) != _essence(wanted):
            await self._restore(name, wanted["spec"])
        elif _is_local(old) and _available(old).get("reason") != "Local":
            await objects.modify(name, "", _mark_local, subresource="status")

    async def _restore(self, name: str, spec: Object) -> None:
        objects = self._api.objects(_GROUP, "apiservices")
        await objects.modify(name, "", lambda api_service: api_service.update(spec=spec))


def _essence(api_service: Object) -> Object:
    return {key: value for key, value in api_service["spec"].items() if value}


def install(api: Api) -> None:
    api.define(_GROUP, "apiservices", API_SERVICE)
    registration, watched = _Registration(api), [(_GROUP, "apiservices")]
    if api.serves(_CRDS[0], "v1", _CRDS[1]):
        api.follow(*_CRDS, registration.crd_changed)
        watched.append(_CRDS)
    name = "kube-apiserver-autoregistration"
    api.controller(name, registration.reconcile, watch=watched, every=600, post_start=True)
