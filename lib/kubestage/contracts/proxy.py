from kubestage.pb.connect_pb2 import Connection, Location
from kubestage.pb.proxy_pb2 import Extensions, ExtensionsRequest, Inbound, Outbound
from kubestage.rpc import Duplex, Unary

_STAGE, _GATEWAY = "aggregator-proxy", ("gateway",)

FORWARD = Duplex(_STAGE, "AggregatorProxy/Forward", Outbound, Inbound, _GATEWAY, retry=False)
DESCRIBE_EXTENSIONS = Unary(
    _STAGE, "AggregatorProxy/DescribeExtensions", ExtensionsRequest, Extensions, _GATEWAY
)
LOCATE = Unary("registry", "Connections/Locate", Connection, Location, _GATEWAY)
