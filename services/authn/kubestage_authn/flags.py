from kubestage import flags
from kubestage.flags.shared import (
    CLIENT_CA,
    EGRESS_FILE,
    PROXY_CA,
    PROXY_EXTRA,
    PROXY_GROUPS,
    PROXY_NAMES,
    PROXY_UID,
    PROXY_USER,
)

__all__ = [
    "CLIENT_CA",
    "PROXY_CA",
    "PROXY_EXTRA",
    "PROXY_GROUPS",
    "PROXY_NAMES",
    "PROXY_UID",
    "PROXY_USER",
]

ANONYMOUS = flags.boolean(
    "anonymous-auth", True, "Treat a request with no credentials as `system:anonymous`."
)
AUTHORIZATION_MODES = flags.texts(
    "authorization-mode", (), "With AlwaysAllow among them, anonymous requests are refused."
)
CONFIG = flags.text(
    "authentication-config", "", "An AuthenticationConfiguration file, reloaded when it changes."
)
TOKEN_FILE = flags.text("token-auth-file", "", "A CSV file of token, user, uid and groups.")
BOOTSTRAP_TOKENS = flags.boolean(
    "enable-bootstrap-token-auth", False, "Accept the bootstrap tokens in kube-system's Secrets."
)

AUDIENCES = flags.texts("api-audiences", (), "This server's audiences; by default, the issuers.")
ISSUERS = flags.repeated(
    "service-account-issuer", "Accepted issuers of service-account tokens. The first is ours."
)
KEY_FILES = flags.repeated(
    "service-account-key-file", "PEM keys or certificates that verify service-account tokens."
)
SIGNING_KEY = flags.text(
    "service-account-signing-key-file", "", "The RSA or ECDSA key that signs those tokens."
)
JWKS_URI = flags.text(
    "service-account-jwks-uri", "", "Where the issuer's discovery document says its keys are."
)
LOOKUP = flags.boolean(
    "service-account-lookup", True, "Refuse a legacy token once its Secret or account is gone."
)
EXTEND_EXPIRATION = flags.boolean(
    "service-account-extend-token-expiration", True, "Let a pod's mounted token last for a year."
)
MAX_EXPIRATION = flags.duration(
    "service-account-max-token-expiration", 0, "The longest lifetime that a TokenRequest gets."
)
# The gateway's address, for the issuer's discovery document.
HOSTNAME = flags.text("external-hostname", "", "The name by which clients reach this server.")
ADVERTISED = flags.text("advertise-address", "", "The address by which clients reach it.")
PORT = flags.integer("secure-port", 6443, "The gateway's port.")

OIDC_ISSUER = flags.text("oidc-issuer-url", "", "The https URL of an OpenID Connect issuer.")
OIDC_CLIENT = flags.text("oidc-client-id", "", "The audience that its tokens must have.")
OIDC_CA = flags.text("oidc-ca-file", "", "The authorities that sign the issuer's certificate.")
OIDC_USER_CLAIM = flags.text("oidc-username-claim", "sub", "The claim that names the user.")
OIDC_USER_PREFIX = flags.text(
    "oidc-username-prefix", "", "Put before names; `-` for none. By default `ISSUER#`, bar email."
)
OIDC_GROUPS_CLAIM = flags.text("oidc-groups-claim", "", "The claim that names groups.")
OIDC_GROUPS_PREFIX = flags.text("oidc-groups-prefix", "", "Put before each group's name.")
OIDC_REQUIRED = flags.repeated("oidc-required-claim", "CLAIM=VALUE that a token must have.")
OIDC_ALGORITHMS = flags.texts("oidc-signing-algs", ("RS256",), "Accepted signature algorithms.")

WEBHOOK = flags.text(
    "authentication-token-webhook-config-file", "", "A kubeconfig for a TokenReview webhook."
)
WEBHOOK_TTL = flags.duration(
    "authentication-token-webhook-cache-ttl", 120, "How long that webhook's answers are kept."
)
WEBHOOK_VERSION = flags.choice(
    "authentication-token-webhook-version", "v1beta1", ("v1", "v1beta1"), "The version sent to it."
)

FLAGS = (
    EGRESS_FILE,
    CLIENT_CA,
    PROXY_CA,
    PROXY_EXTRA,
    PROXY_GROUPS,
    PROXY_NAMES,
    PROXY_UID,
    PROXY_USER,
    ANONYMOUS,
    AUTHORIZATION_MODES,
    CONFIG,
    TOKEN_FILE,
    BOOTSTRAP_TOKENS,
    AUDIENCES,
    ISSUERS,
    KEY_FILES,
    SIGNING_KEY,
    JWKS_URI,
    LOOKUP,
    EXTEND_EXPIRATION,
    MAX_EXPIRATION,
    HOSTNAME,
    ADVERTISED,
    PORT,
    OIDC_ISSUER,
    OIDC_CLIENT,
    OIDC_CA,
    OIDC_USER_CLAIM,
    OIDC_USER_PREFIX,
    OIDC_GROUPS_CLAIM,
    OIDC_GROUPS_PREFIX,
    OIDC_REQUIRED,
    OIDC_ALGORITHMS,
    WEBHOOK,
    WEBHOOK_TTL,
    WEBHOOK_VERSION,
)
