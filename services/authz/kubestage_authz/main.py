import orjson

from kubestage.contracts.authz import AUTHORIZE, FIND_UNHELD, LIST_RULES
from kubestage.flags import FlagError
from kubestage.pb.authz_pb2 import Access, Rules
from kubestage.runtime import Context
from kubestage_authz import flags
from kubestage_authz.chain import AlwaysAllow, AlwaysDeny, Chain
from kubestage_authz.node import NodeAuthorizer
from kubestage_authz.rbac import Rbac


async def start(context: Context) -> None:
    rbac = Rbac(context)
    makers = {
        "RBAC": lambda: rbac,
        "Node": lambda: NodeAuthorizer(context),
        "AlwaysAllow": AlwaysAllow,
        "AlwaysDeny": AlwaysDeny,
    }
    modes = context.settings[flags.MODES]
    if unknown := set(modes) - set(makers):
        raise FlagError(f"--authorization-mode: {', '.join(unknown)} is not supported")
    chain = Chain({mode: makers[mode]() for mode in modes})

    async def list_rules(access: Access) -> Rules:
        return Rules(status=orjson.dumps(await chain.rules_status(access.user, access.namespace)))

    context.handle(AUTHORIZE, chain.authorize)
    context.handle(LIST_RULES, list_rules)
    context.handle(FIND_UNHELD, rbac.find_unheld)
