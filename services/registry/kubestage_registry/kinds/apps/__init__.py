"""The apps group, and ReplicationController."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.apps import daemonsets, deployments, replicas, revisions, statefulsets
from kubestage_registry.kinds.apps.common import TEMPLATE
from kubestage_registry.kinds.pods import template_rule


def install(api: Api) -> None:
    template, gates = template_rule(api), api.context.gates
    for group, plural, strategy in (
        ("", "replicationcontrollers", replicas.replication_controller(template)),
        ("apps", "replicasets", replicas.replica_set(template)),
        ("apps", "deployments", deployments.strategy(template)),
        ("apps", "statefulsets", statefulsets.strategy(template, gates)),
        ("apps", "daemonsets", daemonsets.strategy(template)),
    ):
        api.define(group, plural, TEMPLATE.under(gates, strategy))
    api.define("apps", "controllerrevisions", revisions.STRATEGY)
