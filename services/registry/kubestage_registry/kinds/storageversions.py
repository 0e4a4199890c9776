"""StorageVersions and StorageVersionMigrations: records of how resources are encoded in etcd."""

from collections.abc import Iterable

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.metadata import unprefixed_finalizer_errors
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.rules.kinds import keep_all_but_status, kind
from kubestage_registry.rules.tables import AGE, NAME, column, listed, value_at
from kubestage_registry.strategy import Create, Table, Update

_SHOWN = 3


def _name_problems(name: str) -> list[str]:
    group, dot, resource = name.rpartition(".")
    if not dot:
        return ["must be of the form <group>.<resource>"]
    return names.dns_subdomain(group) + names.dns_1035_label(resource)


def _api_version_errors(text: str) -> r.Errors:
    group, slash, version = text.rpartition("/")
    yield from r.dns_subdomain(group) if slash else ()
    yield from r.dns_1035_label(version)


def _server_errors(server: Object) -> r.Errors:
    decodable = server.get("decodableVersions", [])
    if server.get("encodingVersion") not in decodable:
        yield FieldError.invalid("decodableVersions", decodable, "must include `encodingVersion`")
    is_decodable = r.must(set(decodable).__contains__, "must be one of `decodableVersions`")
    yield from r.fields(servedVersions=r.each(_api_version_errors, is_decodable))(server)


def _common_version_errors(status: Object) -> r.Errors:
    encodings = {server.get("encodingVersion", "") for server in status.get("storageVersions", ())}
    if (common := status.get("commonEncodingVersion")) != (
        encodings.pop() if len(encodings) == 1 else None
    ):
        why = "must be the version that every server encodes, or unset if there is none"
        yield FieldError.invalid("commonEncodingVersion", common, why)


def _repeated_types(conditions: list[Object]) -> list[FieldError]:
    repeats = r.unique("type")(conditions)
    return [FieldError.invalid(each.path, each.value, "is not unique") for each in repeats]


_condition = r.fields(
    type=r.qualified_name, status=r.qualified_name, reason=r.required(), message=r.required()
)
_conditions = r.all_of(_repeated_types, r.each(_condition))
_version_status = r.fields(
    _common_version_errors,
    lambda status: _conditions(status.get("conditions", ())),
    storageVersions=r.all_of(
        r.unique("apiServerID"),
        r.each(
            r.fields(
                _server_errors,
                apiServerID=r.always("", r.dns_subdomain),
                encodingVersion=r.always("", _api_version_errors),
                decodableVersions=r.each(_api_version_errors),
            )
        ),
    ),
)


def _servers(version: Object) -> str:
    servers = version["status"].get("storageVersions", ())
    shown = listed(
        ("{apiServerID}={encodingVersion}".format_map(s) for s in servers[:_SHOWN]), "<unset>"
    )
    return f"{shown} + {len(servers) - _SHOWN} more..." if len(servers) > _SHOWN else shown


_prefixed = r.fields(
    metadata=r.fields(finalizers=lambda listed: unprefixed_finalizer_errors(listed, ""))
)
STORAGE_VERSION = kind(
    create=Create(validate=_prefixed),
    rechecks_prefix=False,
    name=_name_problems,
    prefixed_finalizers=False,
    unconditional_update=False,
    subresources={
        "status": Update(keep_all_but_status, r.updating(r.fields(status=_version_status)))
    },
    table=Table.of(
        NAME,
        column(
            "CommonEncodingVersion",
            "The version that every server writes.",
            value_at("status.commonEncodingVersion", "<unset>"),
        ),
        column("StorageVersions", "The version that each server writes.", _servers),
        AGE,
    ),
)


def _true_conditions(migration: Object) -> set[str]:
    return {c["type"] for c in migration["status"].get("conditions", ()) if c["status"] == "True"}


def _progress_errors(new: Object, old: Object) -> r.Errors:
    reached, ended = _true_conditions(new), _true_conditions(old) & {"Succeeded", "Failed"}
    if len(reached & {"Running", "Succeeded", "Failed"}) > 1 or not ended <= reached:
        why = "a migration is running, has succeeded or has failed, and an end is final"
        yield FieldError.invalid("status.conditions", sorted(reached), why)
    if "resourceVersion" in old["status"]:
        yield from r.immutable("status.resourceVersion")(new, old)


def _resource_changes(new: Object, old: Object) -> list[FieldError]:
    resources = (each["spec"]["resource"] for each in (new, old))
    return list(r.immutable("group", "version", "resource")(*resources))


def _migration_condition(condition: Object) -> Iterable[FieldError]:
    return r.condition(condition | {"lastTransitionTime": condition.get("lastUpdateTime")})


_migration_status = r.fields(
    resourceVersion=r.matches("[0-9]{1,19}", "must be a revision"),
    conditions=r.all_of(r.unique("type"), r.each(_migration_condition)),
)
MIGRATION = kind(
    r.fields(spec=r.fields(resource=r.fields(resource=r.required(), version=r.required()))),
    _resource_changes,
    unconditional_update=False,
    subresources={
        "status": Update(
            keep_all_but_status, r.updating(r.fields(status=_migration_status), _progress_errors)
        )
    },
    table=Table.of(
        column("Name", "The migration's name.", "metadata.name"),
        column(
            "Resource",
            "What is migrated.",
            lambda obj: ".".join(
                obj["spec"]["resource"].get(key, "") for key in ("resource", "version", "group")
            ),
        ),
    ),
)


def install(api: Api) -> None:
    api.define("internal.apiserver.k8s.io", "storageversions", STORAGE_VERSION)
    api.define("storagemigration.k8s.io", "storageversionmigrations", MIGRATION)
