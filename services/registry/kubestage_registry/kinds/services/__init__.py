"""Services, with the addresses and ports that they are given."""

from functools import partial

from kubestage.flags import FlagError
from kubestage_registry.api import Api
from kubestage_registry.flags.services import (
    CLUSTER_IP_RANGE,
    KUBERNETES_NODE_PORT,
    NODE_PORT_RANGE,
)
from kubestage_registry.kinds.services import builtin, families, rules, shape
from kubestage_registry.kinds.services.allocation import Allocator
from kubestage_registry.kinds.services.clusterips import NETWORKING
from kubestage_registry.kinds.services.table import TABLE
from kubestage_registry.rules import updating
from kubestage_registry.rules.kinds import kind
from kubestage_registry.rules.tables import value_at
from kubestage_registry.strategy import Delete, Update, keep_spec


def install(api: Api) -> None:
    settings = api.context.settings
    ports = settings[NODE_PORT_RANGE]
    if settings[KUBERNETES_NODE_PORT] and settings[KUBERNETES_NODE_PORT] not in ports:
        raise FlagError(f"--{KUBERNETES_NODE_PORT.name} is outside --{NODE_PORT_RANGE.name}")
    available = [f"IPv{network.version}" for network in settings[CLUSTER_IP_RANGE]]
    allocator = Allocator(api, available, ports)
    status = Update(keep_spec, updating(rules.STATUS), rules.status_warnings)
    gates = api.context.gates
    valid = rules.SERVICE if gates["PreferSameTrafficDistribution"] else rules.CLOSE_ONLY_SERVICE
    strategy = kind(
        valid,
        warn=rules.warnings,
        update=Update(
            lambda new, old, _: shape.drop_dependent_fields(new, old),
            updating(valid, rules.change_errors),
            lambda new, _: rules.warnings(new),
        ),
        subresources={"status": status},
        defaults=shape.set_defaults,
        on_read=lambda service: families.fill_stored(service["spec"], available),
        name=rules.name_rule(gates),
        create_on_update=True,
        transaction=allocator.transaction,
        delete=Delete(returns_object=True, transaction=allocator.removal),
        fields={path: value_at(path) for path in ("spec.clusterIP", "spec.type")},
        rechecks_prefix=False,
        table=TABLE,
    )
    api.define("", "services", strategy)

    api.controller(
        "start-kubernetes-service-cidr-controller",
        partial(builtin.ensure_default_range, api),
        watch=[(NETWORKING, "servicecidrs")],
        every=60,
        post_start=True,
    )
    api.controller(
        "bootstrap-controller", builtin.ApiService(api).ensure, every=10, post_start=True
    )
    api.controller(
        "start-service-ip-repair-controllers",
        allocator.addresses.repair,
        watch=[(NETWORKING, "ipaddresses")],
        every=60,
        post_start=True,
    )
    api.controller("service-node-port-repair", allocator.ports.repair, every=180)
