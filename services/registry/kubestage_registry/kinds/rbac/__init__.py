"""Roles and bindings."""

from kubestage.api import names
from kubestage.api.objects import Object
from kubestage.api.rbac import GROUP
from kubestage_registry.api import Api
from kubestage_registry.kinds.rbac import bootstrap, validation
from kubestage_registry.kinds.rbac.escalation import Escalation
from kubestage_registry.rules import immutable, ratcheted, updating
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import AGE, NAME, Cell, column
from kubestage_registry.strategy import Create, Table, Update


def _binding_defaults(binding: Object) -> None:
    reference = binding.setdefault("roleRef", {})
    reference["apiGroup"] = reference.get("apiGroup") or GROUP
    for subject in binding.get("subjects") or ():
        if subject.get("kind") in ("User", "Group") and not subject.get("apiGroup"):
            subject["apiGroup"] = GROUP


def _subjects(kind: str) -> Cell:
    def shown(subject: Object) -> str:
        home = f"{subject.get('namespace', '')}/" if kind == "ServiceAccount" else ""
        return f"{home}{subject['name']}"

    return lambda obj: ", ".join(shown(s) for s in obj.get("subjects") or () if s["kind"] == kind)


_BINDINGS_TABLE = Table.of(
    NAME,
    column("Role", "What is granted.", lambda obj: "{kind}/{name}".format_map(obj["roleRef"])),
    AGE,
    column("Users", "The users that hold the role.", _subjects("User"), wide=True),
    column("Groups", "The groups that hold it.", _subjects("Group"), wide=True),
    column("ServiceAccounts", "The accounts that hold it.", _subjects("ServiceAccount"), wide=True),
)


def install(api: Api) -> None:
    if not api.serves(GROUP, "v1", "clusterroles"):
        return
    escalation = Escalation(api)
    for plural, role, update in (
        ("roles", validation.ROLE, updating(validation.ROLE)),
        (
            "clusterroles",
            validation.NEW_CLUSTER_ROLE,
            updating(validation.CLUSTER_ROLE, ratcheted(validation.AGGREGATION)),
        ),
    ):
        strategy = kind(
            name=names.path_segment,
            rechecks_prefix=False,
            create=Create(validate=role),
            update=Update(validate=update),
            create_on_update=True,
            transaction=escalation.of_role,
        )
        api.define(GROUP, plural, strategy)
    for plural, binding in (
        ("rolebindings", validation.ROLE_BINDING),
        ("clusterrolebindings", validation.CLUSTER_ROLE_BINDING),
    ):
        strategy = kind(
            defaults=_binding_defaults,
            name=names.path_segment,
            rechecks_prefix=False,
            create=Create(validate=binding),
            update=Update(
                validate=updating(binding, immutable("roleRef", why="cannot change roleRef"))
            ),
            create_on_update=True,
            transaction=escalation.of_binding,
            table=_BINDINGS_TABLE,
        )
        api.define(GROUP, plural, strategy)
    api.controller("rbac/bootstrap-roles", lambda: bootstrap.reconcile(api), post_start=True)
