import orjson

from kubestage.contracts.authz import AUTHORIZE, FIND_UNHELD, LIST_RULES
from kubestage.pb.authz_pb2 import Access, Rules
from kubestage.runtime import Context
from kubestage_authz.configuration import Builder
from kubestage_authz.rbac import Rbac


async def start(context: Context) -> None:
    # The escalation check needs it whatever the chain holds.
    rbac = Rbac(context)
    chain = Builder(context, rbac).build()

    async def list_rules(access: Access) -> Rules:
        return Rules(status=orjson.dumps(await chain().rules_status(access.user, access.namespace)))

    context.handle(AUTHORIZE, lambda access: chain().authorize(access))
    context.handle(LIST_RULES, list_rules)
    context.handle(FIND_UNHELD, rbac.find_unheld)
