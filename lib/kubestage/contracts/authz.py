from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.rpc import Unary

_ASKERS = ("gateway", "registry", "admission", "aggregator-proxy")

AUTHORIZE = Unary("authz", "Authz/Authorize", Access, Verdict, _ASKERS)
