from kubestage.contracts import EVERY_OTHER_STAGE as _ANY
from kubestage.pb import mirror_pb2 as mirror
from kubestage.pb import watch_pb2 as watch
from kubestage.pb.registry_pb2 import Catalog, CatalogRequest, Conversion, Converted, Reply, Request
from kubestage.rpc import Stream, Unary

_GATEWAY = ("gateway",)

READ = Unary("registry", "Registry/Read", Request, Reply, _ANY)
WRITE = Unary("registry", "Registry/Write", Request, Reply, _ANY, retry=False)
LIST = Stream("registry", "Registry/List", Request, Reply, _ANY, batched=True)
GET_CATALOG = Unary("registry", "Registry/GetCatalog", CatalogRequest, Catalog, _ANY)
CONVERT = Unary("registry", "Registry/Convert", Conversion, Converted, ("admission", "gateway"))

FOLLOW = Stream(
    "registry", "Mirrors/Follow", mirror.Following, mirror.Update, _ANY, endless=True, hedged=True
)
LAST_CHANGE = Unary(
    "registry", "Mirrors/LastChange", mirror.Subject, mirror.Revision, _ANY, hedged=True
)

UNKNOWN_HISTORY = "UnknownHistory"
"""The reason for refusing an identity. It comes with a 503, so that other replicas are asked."""

PLAN = Unary("registry", "Watches/Plan", Request, watch.WatchPlan, _GATEWAY)
REPLAY = Stream(
    "registry", "Watches/Replay", watch.ReplayRequest, watch.Frames, _GATEWAY, batched=True
)
TAIL = Stream("registry", "Watches/Tail", watch.TailRequest, watch.Changes, _GATEWAY, endless=True)
RENDER = Unary("registry", "Watches/Render", watch.RenderRequest, watch.Rendered, _GATEWAY)
