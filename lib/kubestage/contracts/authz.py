from kubestage.pb.authz_pb2 import Access, Grant, Rules, Unheld, Verdict
from kubestage.rpc import Unary

_ASKERS = ("gateway", "registry", "admission", "aggregator-proxy")

AUTHORIZE = Unary("authz", "Authz/Authorize", Access, Verdict, _ASKERS)
LIST_RULES = Unary("authz", "Authz/ListRules", Access, Rules, ("registry",))
FIND_UNHELD = Unary("authz", "Authz/FindUnheld", Grant, Unheld, ("registry",))
