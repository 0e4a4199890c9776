"""The apps group, and ReplicationController."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.apps import daemonsets, deployments, replicas, revisions, statefulsets
from kubestage_registry.kinds.pods import template_rule


def install(api: Api) -> None:
    template = template_rule(api)
    api.define("", "replicationcontrollers", replicas.replication_controller(template))
    api.define("apps", "replicasets", replicas.replica_set(template))
    api.define("apps", "deployments", deployments.strategy(template))
    api.define("apps", "statefulsets", statefulsets.strategy(template))
    api.define("apps", "daemonsets", daemonsets.strategy(template))
    api.define("apps", "controllerrevisions", revisions.STRATEGY)
