"""Namespaces. Deleting one only marks it: a controller empties it, then calls `finalize`."""

from kubestage.api import metadata, names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, column, value_at
from kubestage_registry.store.delete import set_propagation_finalizers
from kubestage_registry.strategy import Create, Delete, Table, Update, Write, keep_spec

SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_FINALIZER = "kubernetes"


def _set_defaults(namespace: Object) -> None:
    meta = namespace.setdefault("metadata", {})
    if "name" in meta:
        meta.setdefault("labels", {})["kubernetes.io/metadata.name"] = meta["name"]
    namespace.setdefault("status", {}).setdefault("phase", "Active")


def _prepare(namespace: Object, _: Write) -> None:
    # Again, since the name may have been generated and the status has been dropped.
    _set_defaults(namespace)
    finalizers = namespace.setdefault("spec", {}).setdefault("finalizers", [])
    if _FINALIZER not in finalizers:
        finalizers.append(_FINALIZER)


def _keep_status(new: Object, old: Object, _: Write) -> None:
    new["status"] = old["status"]


def _finalizer(name: str) -> r.Errors:
    yield from r.qualified_name(name)
    for error in metadata.unprefixed_finalizer_errors([name], ""):
        yield FieldError.invalid("", name, error.detail)


def _phase_errors(namespace: Object, _old: Object) -> r.Errors:
    deleted = "deletionTimestamp" in namespace["metadata"]
    phase, wanted = namespace["status"]["phase"], "Terminating" if deleted else "Active"
    if phase != wanted:
        why = f"may only be '{wanted}' if `deletionTimestamp` is {'set' if deleted else 'empty'}"
        yield FieldError.invalid("status.Phase", phase, why)


def _begin_termination(namespace: Object, options: Object) -> None:
    namespace["status"] = {**namespace["status"], "phase": "Terminating"}
    set_propagation_finalizers(namespace, options)


_RULE = r.fields(spec=r.fields(finalizers=r.each(_finalizer, indexed=False)))
_FINALIZE = r.updating(r.fields(spec=r.fields(finalizers=r.each(_finalizer))))

NAMESPACE = kind(
    defaults=_set_defaults,
    name=names.dns_label,
    create=Create(_prepare, _RULE),
    update=Update(keep_spec),
    subresources={
        "status": Update(keep_spec, _phase_errors),
        "finalize": Update(_keep_status, _FINALIZE, reset_fields=(("status",),)),
    },
    delete=Delete(
        returns_object=True,
        mark=_begin_termination,
        held=lambda namespace: bool(dig(namespace, "spec", "finalizers")),
    ),
    fields={"status.phase": value_at("status.phase")},
    table=Table.of(NAME, column("Status", "Active or Terminating.", "status.phase"), AGE),
)


async def ensure_namespace(api: Api, name: str) -> None:
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    await api.objects("", "namespaces").ensure(namespace)


def install(api: Api) -> None:
    async def ensure_system_namespaces() -> None:
        for name in SYSTEM_NAMESPACES:
            await ensure_namespace(api, name)

    api.define("", "namespaces", NAMESPACE)
    api.controller(
        "start-system-namespaces-controller", ensure_system_namespaces, every=60, post_start=True
    )
