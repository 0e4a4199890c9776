"""APIServices, and the local ones that stand for built-in groups and for CRDs."""

from collections import Counter

from kubestage import schema
from kubestage.api import names
from kubestage.api.errors import ApiError
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig, timestamp
from kubestage.offloop import Pacer
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.reactions import alone
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.kinds import keep_all_but_status, kind
from kubestage_registry.rules.tables import AGE, NAME, column
from kubestage_registry.strategy import Create, Table, Update, Write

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


def _prepare_status(new: Object, old: Object, write: Write) -> None:
    """A deletionTimestamp is not undone here, but refused."""
    marked = new["metadata"].get("deletionTimestamp")
    keep_all_but_status(new, old, write)
    if marked:
        new["metadata"]["deletionTimestamp"] = marked


_CONDITION = r.fields(status=r.always("", r.one_of("True", "False", "Unknown")))
_STATUS = Update(
    _prepare_status,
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
            f"{each.version}.{each.group}"
            for each in schema.all_resources()
            if each.group != _GROUP and api.serves(*each.gvr)
        }
        self._names_of: dict[str, list[str]] = {}
        """The APIServices that each definition wants."""
        self._wanted: Counter[str] = Counter()
        self._due = set(self._built_in)
        self._spared: set[str] = set()
        """Wanted by nothing, unless by a definition that cannot be read."""
        self._started = False

    def crd_changed(self, name: str, _: str, crd: Object | None) -> None:
        new = []
        if crd is not None:
            served = (each["name"] for each in crd["spec"]["versions"] if each.get("served"))
            new = [f"{version}.{crd['spec']['group']}" for version in served]
        old = self._names_of.pop(name, [])
        if new:
            self._names_of[name] = new
        self._wanted.update(new)
        self._wanted.subtract(old)
        self._due.update(old, new, self._spared)
        self._spared.clear()

    def changed(self, name: str, _: str, __: Object | None) -> None:
        self._due.add(name)

    async def reconcile(self) -> None:
        # These bring the listeners up to date.
        for cache in self._api.storage.all:
            await cache.catch_up()
        pacer = Pacer()
        for name in sorted(self._due):
            self._due.discard(name)
            try:
                with alone(name):
                    await self._settle(name)
            except BaseException:
                self._due.add(name)
                raise
            if pacer.due():
                await pacer.pause()
        self._started = True

    def _wanted_as(self, name: str) -> Object | None:
        version, _, group = name.partition(".")
        if name in self._built_in or self._wanted[name]:
            return _local(group, version, "onstart" if name in self._built_in else "true")
        del self._wanted[name]
        return None

    async def _settle(self, name: str) -> None:
        objects = self._api.objects(_GROUP, "apiservices")
        old, wanted = await objects.cached(name), self._wanted_as(name)
        ours = ("true",) if self._started else ("true", "onstart")
        managed = dig(old or wanted, "metadata", "labels", _MANAGED) in ours
        if old is None:
            if wanted and managed:
                await objects.ensure(wanted)
        elif managed and wanted is None:
            await self._remove(name, old["metadata"]["uid"])
        elif managed and wanted and _essence(old) != _essence(wanted):
            await self._restore(name, wanted["spec"])
        elif _is_local(old) and _available(old).get("reason") != "Local":
            await objects.modify(name, "", _mark_local, subresource="status")

    async def _remove(self, name: str, uid: str) -> None:
        if any(each.group == name.partition(".")[2] for each in self._api.catalog.unreadable):
            self._spared.add(name)
            return
        try:
            options = {"preconditions": {"uid": uid}}
            await self._api.objects(_GROUP, "apiservices").delete(name, "", options)
        except ApiError as error:
            # Another replica, or a user, may have got there first.
            if error.code not in (404, 409):
                raise

    async def _restore(self, name: str, spec: Object) -> None:
        objects = self._api.objects(_GROUP, "apiservices")
        await objects.modify(name, "", lambda api_service: api_service.update(spec=spec))


def _essence(api_service: Object) -> Object:
    return {key: value for key, value in api_service["spec"].items() if value}


def install(api: Api) -> None:
    api.define(_GROUP, "apiservices", API_SERVICE)
    registration, watched = _Registration(api), [(_GROUP, "apiservices")]
    api.follow(_GROUP, "apiservices", registration.changed)
    if api.serves(_CRDS[0], "v1", _CRDS[1]):
        api.follow(*_CRDS, registration.crd_changed)
        watched.append(_CRDS)
    name = "kube-apiserver-autoregistration"
    api.controller(name, registration.reconcile, watch=watched, post_start=True)
