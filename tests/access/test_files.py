"""Files read the same however they were saved. A wrong one stops its stage, with the place."""

import json
from types import SimpleNamespace

import pytest
import yaml

from kubestage import configfile
from kubestage.flags import FlagError, read_settings
from kubestage.pki.authority import Authority
from kubestage.runtime import Context
from kubestage_authn.configuration import Configuration
from kubestage_authn.tokens.file import TokenFile
from kubestage_authz.abac import Abac
from kubestage_gateway.audit.policy import Policy
from tests.access.settings import ABAC, AUDIT_POLICY, authentication, authorization

ISSUER = SimpleNamespace(url="https://127.0.0.1:1", authority=Authority.create("issuer"))
AUTHN = json.dumps(authentication(ISSUER))
AUTHZ = json.dumps(authorization("absent.kubeconfig"))
TOKENS = 't1,ann,1,"a,b"\nt2,bob,2\n'
FILES = {
    "tokens": (TOKENS, lambda path: TokenFile(path).callers),
    "abac": (ABAC, lambda path: Abac(path).policies),
    "audit": (yaml.safe_dump(AUDIT_POLICY), lambda path: configfile.read(path, Policy)),
    "authentication": (AUTHN, lambda path: configfile.read(path, Configuration)),
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank-rows": lambda text: ("\n" + text.replace("\n", " \n\n  \n")).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=list(SAVED))
@pytest.mark.parametrize(("text", "read"), FILES.values(), ids=list(FILES))
def test_as_people_save_it(tmp_path, text, read, save):
    (clean := tmp_path / "clean").write_text(text)
    (saved := tmp_path / "saved").write_bytes(save(text))
    assert read(str(saved)) == read(str(clean))


def test_token_file_from_a_spreadsheet(tmp_path):
    (path := tmp_path / "tokens").write_text(',,,\n t1 , ann, 1, "a, b"\n')
    user = TokenFile(str(path)).callers["t1"].user
    assert (user.name, user.uid, user.groups) == ("ann", "1", ["a", "b", "system:authenticated"])


def test_a_header_row_is_no_credential(tmp_path):
    (path := tmp_path / "tokens").write_text("Token,User,UID,Groups\n" + TOKENS)
    assert list(TokenFile(str(path)).callers) == ["t1", "t2"]


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (b"key: 'one\r\r  two'\r", "one\ntwo"),
        (b"key: 'one\r\r\n  two'\r\r\n", "one two"),
        (b' {"key": "\\ud83d\\ude00"}', "\U0001f600"),
        (b"{key: flow}", "flow"),
    ],
)
def test_values(tmp_path, content, value):
    (path := tmp_path / "file").write_bytes(content)
    assert configfile.load(path) == {"key": value}


@pytest.mark.parametrize("text", ["a:\n  key: 1\n  key: 2\n", '{"a": {"key": 1, "key": 2}}'])
def test_a_key_given_twice_is_refused(tmp_path, text):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(FlagError, match=r'duplicate field "a\.key"'):
        configfile.load(path)


WRONG = [
    ("authn", "token-auth-file", "Our secret list,,\n" + TOKENS, "line 1: .*name, is empty"),
    ("authn", "token-auth-file", "secret;ann;1;a,b,c", "line 1: .*not semicolons"),
    ("authn", "token-auth-file", 'secret,ann,1,"a\nt2,bob,2,b"', "line 2: .*past its line"),
    ("authn", "token-auth-file", TOKENS + "secret;ann;1", "line 3: expected token,user,uid"),
    ("authn", "token-auth-file", 'secret,ann,1,"a', "line 1: unexpected end"),
    ("authn", "client-ca-file", "text", "no PEM certificate"),
    ("authn", "service-account-key-file", "text", "no PEM key"),
    ("authn", "authentication-config", AUTHN.replace("https", "http"), r"jwt\[0\].issuer: 'http"),
    ("authn", "authentication-config", AUTHN.replace('"uid"', '"uids"'), "unknown field `uids`"),
    ("authn", "authentication-config", AUTHN.replace(">= 2", ">="), r"claimValidationRules\[1\]"),
    ("authn", "authentication-config", AUTHN.replace("claims.sub", "claims.email"), "email_verif"),
    ("authn", "authentication-config", AUTHN.replace("example.com", "k8s.io"), "are reserved"),
    ("authz", "authorization-config", AUTHZ.replace("20s", "1m"), r"\[0\].webhook: timeout must"),
    ("authz", "authorization-config", AUTHZ.replace('"RBAC"', '"rbac"'), r"authorizers\[1\].type"),
    ("authz", "authorization-policy-file", '{}\n{"user": "a",}', "line 2: not JSON"),
    ("authz", "authorization-policy-file", '{"usr": "a"}', "line 1: .*unknown field `usr`"),
]


@pytest.mark.parametrize(("stage", "flag", "text", "complaint"), WRONG, ids=[e[3] for e in WRONG])
async def test_wrong_file(tmp_path, stage, flag, text, complaint):
    (path := tmp_path / "file").write_text(text)
    mode = ["--authorization-mode=ABAC"] if flag == "authorization-policy-file" else []
    no_peers = SimpleNamespace(call=None, stream=None, duplex=None, replicas=None)
    context = Context(stage, read_settings(stage, [f"--{flag}={path}", *mode]), no_peers)
    with pytest.raises(FlagError, match=f"^{path}: .*{complaint}") as refusal:
        await context.start()
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ({"level": "All"}, r"rules\[0\].level"),
        ({"level": "None", "nonResourceURLs": ["/a/*/b"]}, r"rules\[0\]: '/a/\*/b' must"),
        ({"level": "None", "resources": [{"resourceNames": ["a"]}]}, r"resources\[0\]: resourceN"),
    ],
)
def test_wrong_audit_policy(tmp_path, rule, complaint):
    (path := tmp_path / "policy").write_text(json.dumps(AUDIT_POLICY | {"rules": [rule]}))
    with pytest.raises(FlagError, match=complaint):
        configfile.read(path, Policy)
