"""ConfigMaps, Secrets and ServiceAccounts."""

import base64
from collections.abc import Iterator

import orjson

from kubestage.api import pem
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.api import Api
from kubestage_registry.rules.kinds import annotation, kind
from kubestage_registry.rules.tables import AGE, NAME, Cell, column, value_at
from kubestage_registry.strategy import Create, Delete, Table, Update

_LARGEST = 1024 * 1024
_ACCOUNT_NAME = "kubernetes.io/service-account.name"
_MOUNTABLE_SECRETS = "kubernetes.io/enforce-mountable-secrets"

_keys = r.entries(r.config_key)


def _decoded_size(values: Object) -> int:
    return sum(len(text) // 4 * 3 - text[-2:].count("=") for text in values.values() if text)


def _count(*keys: str) -> Cell:
    return lambda obj: sum(len(obj.get(key, ())) for key in keys)


def _frozen(*keys: str) -> r.UpdateRule:
    def check(new: Object, old: Object) -> r.Errors:
        for key in ("immutable", *keys) if old.get("immutable") else ():
            if new.get(key) != old.get(key):
                yield FieldError.forbidden(key, "field is immutable when `immutable` is set")

    return check


def _config_map_errors(config_map: Object) -> r.Errors:
    texts, binaries = config_map.get("data", {}), config_map.get("binaryData", {})
    for key in sorted(texts.keys() & binaries.keys()):
        yield FieldError.invalid(f"data[{key}]", key, "duplicate of key present in binaryData")
    if sum(len(text.encode()) for text in texts.values()) + _decoded_size(binaries) > _LARGEST:
        yield FieldError.too_long("[]", _LARGEST)


CONFIG_MAP = kind(
    r.fields(_config_map_errors, data=_keys, binaryData=_keys),
    _frozen("data", "binaryData"),
    table=Table.of(NAME, column("Data", "How many keys.", _count("data", "binaryData")), AGE),
)


def _secret_defaults(secret: Object) -> None:
    secret.setdefault("type", "Opaque")
    for key, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()


def _content(secret: Object, key: str) -> bytes:
    return base64.b64decode(secret.get("data", {}).get(key) or "")


def _has_key(key: str) -> r.Rule:
    missing = (FieldError.required(f"data[{key}]"),)
    return lambda secret: () if key in secret.get("data", ()) else missing


def _has_json(key: str) -> r.Rule:
    def parses(secret: Object) -> r.Errors:
        try:
            is_object = isinstance(orjson.loads(_content(secret, key)), dict | None)
        except orjson.JSONDecodeError:
            is_object = False
        if not is_object:
            hidden = "<secret contents redacted>"
            yield FieldError.invalid(f"data[{key}]", hidden, "must be a JSON object")

    return r.first_of(_has_key(key), parses)


_SECRET_TYPES: dict[str, r.Rule] = {
    "kubernetes.io/service-account-token": r.when(
        lambda secret: not annotation(secret, _ACCOUNT_NAME),
        lambda _: [FieldError.required(f"metadata.annotations[{_ACCOUNT_NAME}]")],
    ),
    "kubernetes.io/dockercfg": _has_json(".dockercfg"),
    "kubernetes.io/dockerconfigjson": _has_json(".dockerconfigjson"),
    "kubernetes.io/basic-auth": r.when(
        lambda secret: not {"username", "password"} & set(secret.get("data", ())),
        r.all_of(_has_key("username"), _has_key("password")),
    ),
    "kubernetes.io/ssh-auth": r.when(
        lambda secret: not _content(secret, "ssh-privatekey"),
        lambda _: [FieldError.required("data[ssh-privatekey]")],
    ),
    "kubernetes.io/tls": r.all_of(_has_key("tls.crt"), _has_key("tls.key")),
}


def _key_pair_warnings(secret: Object) -> Iterator[str]:
    if secret["type"] != "kubernetes.io/tls":
        return
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_der_private_key

    chain = [b for b in pem.blocks(_content(secret, "tls.crt")) if b.type == "CERTIFICATE"]
    keys = [b for b in pem.blocks(_content(secret, "tls.key")) if b.type.endswith("PRIVATE KEY")]
    if not chain or not keys:
        yield f"tls: failed to find any PEM data in {'key' if chain else 'certificate'} input"
    elif (leaf := pem.certificate_in(chain[0])) is None:
        yield "x509: malformed certificate"
    else:
        try:
            key = load_der_private_key(keys[0].content, None, unsafe_skip_rsa_key_validation=True)
            if key.public_key() != leaf.public_key():
                yield "tls: private key does not match public key"
        except (ValueError, TypeError, UnsupportedAlgorithm):
            yield "tls: failed to parse private key"


def _size_errors(data: Object) -> list[FieldError]:
    return [FieldError.too_long("", _LARGEST)] if _decoded_size(data) > _LARGEST else []


SECRET = kind(
    r.fields(r.by("type", _SECRET_TYPES), data=r.all_of(_keys, _size_errors)),
    r.immutable("type"),
    _frozen("data"),
    warn=_key_pair_warnings,
    defaults=_secret_defaults,
    fields={"type": value_at("type")},
    table=Table.of(
        NAME,
        column("Type", "What it holds.", "type"),
        column("Data", "How many keys.", _count("data")),
        AGE,
    ),
)


def _keep_secret_names(account: Object, *_: object) -> None:
    if "secrets" in account:
        account["secrets"] = [{"name": each.get("name", "")} for each in account["secrets"]]


def _account_warnings(account: Object, old: Object | None = None) -> Iterator[str]:
    had_it = old is not None and annotation(old, _MOUNTABLE_SECRETS) is not None
    if annotation(account, _MOUNTABLE_SECRETS) is not None and not had_it:
        yield (
            f"metadata.annotations[{_MOUNTABLE_SECRETS}]: deprecated in v1.32+; "
            "prefer separate namespaces to isolate access to mounted secrets"
        )


SERVICE_ACCOUNT = kind(
    create=Create(_keep_secret_names, warn=_account_warnings),
    update=Update(_keep_secret_names, warn=_account_warnings),
    delete=Delete(returns_object=True),
    table=Table.of(NAME, column("Secrets", "How many it lists.", _count("secrets")), AGE),
)


def install(api: Api) -> None:
    api.define("", "configmaps", CONFIG_MAP)
    api.define("", "secrets", SECRET)
    api.define("", "serviceaccounts", SERVICE_ACCOUNT)
