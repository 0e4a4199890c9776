from kubestage.pb.authn_pb2 import (
    Credentials,
    Identity,
    IssuedToken,
    IssuerDocument,
    IssuerPath,
    TokenAnswer,
    TokenOrder,
    TokenQuestion,
)
from kubestage.rpc import Unary

DISCOVERY_PATH = "/.well-known/openid-configuration"
KEYS_PATH = "/openid/v1/jwks"

AUTHENTICATE = Unary("authn", "Authn/Authenticate", Credentials, Identity, ("gateway",))
REVIEW_TOKEN = Unary("authn", "Authn/ReviewToken", TokenQuestion, TokenAnswer, ("registry",))
ISSUE_TOKEN = Unary("authn", "Authn/IssueToken", TokenOrder, IssuedToken, ("registry",))
DESCRIBE_ISSUER = Unary("authn", "Authn/DescribeIssuer", IssuerPath, IssuerDocument, ("gateway",))
