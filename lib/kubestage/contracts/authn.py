from kubestage.pb.authn_pb2 import Credentials, Identity
from kubestage.rpc import Unary

AUTHENTICATE = Unary("authn", "Authn/Authenticate", Credentials, Identity, ("gateway",))
