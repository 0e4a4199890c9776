"""Two pairs of servers: one configured by flags, the other by the structured files."""

import json
from types import SimpleNamespace

import pytest
from joserfc.jwk import ECKey, RSAKey

from kubestage.pki.authority import Authority
from tests.access.outside import serve_outside
from tests.access.settings import ABAC, AUDIT_POLICY, authentication, authorization
from tests.harness import start_pair


@pytest.fixture(scope="package")
def outside(tmp_path_factory):
    with serve_outside(tmp_path_factory.mktemp("outside")) as server:
        yield server


@pytest.fixture(scope="package")
def keys():
    return SimpleNamespace(
        users=Authority.create("users"),
        proxies=Authority.create("proxies"),
        signing=ECKey.generate_key(),
        retired=RSAKey.generate_key(2048),
    )


def _writer(directory):
    def write(name, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (directory / name).write_bytes(content)
        return directory / name

    return write


@pytest.fixture(scope="package")
def flagged(tmp_path_factory, outside, keys):
    directory = tmp_path_factory.mktemp("flagged")
    write = _writer(directory)
    public_keys = keys.signing.as_pem(private=False) + keys.retired.as_pem(private=False)

    def own(name):
        return [
            f"--audit-log-path={directory / name / 'audit.log'}",
            f"--audit-webhook-config-file={outside.kubeconfig('audit', name)}",
            f"--authentication-token-webhook-config-file={outside.kubeconfig('authn', name)}",
            f"--authorization-webhook-config-file={outside.kubeconfig('authorize', name)}",
        ]

    with start_pair(
        directory,
        f"--client-ca-file={write('users.crt', keys.users.certificate_pem)}",
        f"--requestheader-client-ca-file={write('proxies.crt', keys.proxies.certificate_pem)}",
        "--requestheader-allowed-names=front-proxy-client",
        "--requestheader-uid-headers=X-Remote-Uid",
        f"--service-account-signing-key-file={write('sa.key', keys.signing.as_pem(private=True))}",
        f"--service-account-key-file={write('sa.pub', public_keys)}",
        "--service-account-issuer=https://new.example",
        "--service-account-issuer=https://old.example",
        "--service-account-jwks-uri=https://new.example/keys",
        "--service-account-max-token-expiration=2h",
        "--enable-bootstrap-token-auth",
        f"--oidc-issuer-url={outside.url}",
        f"--oidc-ca-file={write('oidc.crt', outside.authority.certificate_pem)}",
        "--oidc-client-id=cluster",
        "--oidc-groups-claim=groups",
        "--oidc-groups-prefix=oidc:",
        "--oidc-required-claim=tenant=blue",
        "--authorization-mode=Node,RBAC,ABAC,Webhook",
        f"--authorization-policy-file={write('abac', ABAC.encode())}",
        f"--audit-policy-file={write('audit.json', AUDIT_POLICY)}",
        "--audit-log-maxsize=1",
        "--audit-log-maxbackup=2",
        "--audit-log-compress",
        "--audit-webhook-batch-max-wait=100ms",
        "--audit-webhook-truncate-enabled",
        kubestage_flags=own("kubestage"),
        reference_flags=own("reference"),
    ) as pair:
        yield pair


@pytest.fixture(scope="package")
def structured(tmp_path_factory, outside):
    directory = tmp_path_factory.mktemp("structured")
    write = _writer(directory)

    def own(name):
        config = authorization(outside.kubeconfig("authorize", f"structured-{name}"))
        return [
            f"--authorization-config={write(f'authz-{name}.json', config)}",
            f"--authentication-config={write(f'authn-{name}.json', authentication(outside))}",
        ]

    flags = {f"{name}_flags": own(name) for name in ("kubestage", "reference")}
    with start_pair(directory, **flags) as pair:
        yield pair
