"""`kubestage certs` on a directory. `tests/cluster` takes the same steps in a cluster."""

import re
from pathlib import Path

import pytest
import yaml

from kubestage.cli import main
from kubestage.pki import Authority, ClusterPki
from kubestage.pki.authority import load_certificates, load_key, public_pem
from kubestage.pki.rotation import Rotation

SIGNED = {
    "stage": ("authz/tls", "gateway/ca.crt"),
    "cluster": ("gateway/serving", "authn/cluster-ca.crt"),
    "front-proxy": ("aggregator-proxy/front-proxy", "authn/front-proxy-ca.crt"),
    "etcd": ("registry/etcd-client", "etcd/ca.crt"),
}


@pytest.fixture
def certs(tmp_path, capsys):
    def certs(*words, directory="keys"):
        code = main(["certs", f"--dir={tmp_path / directory}", "--secrets=kubestage", *words])
        return code, *capsys.readouterr()

    assert "NEW AUTHORITIES" in certs()[2]
    certs.pki = ClusterPki(tmp_path / "keys")
    return certs


def contents(pki, pattern="*/*"):
    return {path: path.read_bytes() for path in pki.root.glob(pattern)}


@pytest.mark.parametrize("words", ["renew", "renew --renew", "new-keys", "trust-new stage"])
def test_a_mistyped_directory_is_refused_and_nothing_is_printed(certs, tmp_path, words):
    code, printed, said = certs(*words.split(), directory="kyes")
    assert (code, printed, (tmp_path / "kyes").exists()) == (1, "", False)
    assert "lacks the keys of: stage, cluster" in said


def test_a_renewal_is_quiet_and_gives_the_controllers_their_keys(certs):
    code, printed, said = certs("renew", "--renew")
    secrets = {each["metadata"]["name"]: each["data"] for each in yaml.safe_load_all(printed)}
    assert (code, "NEW" in said) == (0, False)
    assert {"kubeconfig", "signer.crt"} <= secrets["kube-controller-manager-keys"].keys()


def test_new_keys_keep_the_names_and_mend_half_a_pair(certs):
    certs("--host=api.example.com")
    before = contents(certs.pki, "*/tls.key")
    (certs.pki.root / "authz/tls.key").write_bytes(Authority.create("other").key_pem)
    assert certs("new-keys")[0] == 0
    assert not before.items() & contents(certs.pki, "*/tls.key").items()
    assert "api.example.com" in certs.pki.pair("gateway/serving").hosts
    assert certs.pki.authority("stage").signed(certs.pki.pair("authz/tls"))


@pytest.mark.parametrize("name", SIGNED)
def test_holders_a_step_apart_trust_each_other_and_at_last_the_old_authority_is_gone(certs, name):
    pki, (shown, trusting) = certs.pki, SIGNED[name]

    def state():
        return pki.pair(shown).certificate.issuer, {
            c.subject for c in load_certificates(pki.root / trusting)
        }

    states = [state()]
    for step in ("trust-new", "trust-new", "use-new", "use-new", "drop-old"):
        assert certs(step, name)[0] == 0
        states.append(state())
        assert states[-1][0] in states[-2][1] and states[-2][0] in states[-1][1]
    assert states[-1][1] == {states[-1][0]} != states[0][1]
    assert len(load_certificates(pki.root / "kube-controller-manager/signer.crt")) == 1
    assert [path.suffix for path in pki.root.glob(f"authorities/{name}.*")] in (
        [".crt", ".key"],
        [".key", ".crt"],
    )


def test_the_service_account_key_is_replaced_the_same_way(certs):
    path = certs.pki.service_account_key

    def state():
        public = re.findall(
            rb"(?s)-----BEGIN.*?END PUBLIC KEY-----\n", path.with_suffix(".pub").read_bytes()
        )
        return public_pem(load_key(path)), set(public)

    old = state()[0]
    states = [
        certs(step, "service-account") and state() for step in ("trust-new", "use-new", "drop-old")
    ]
    new = states[-1][0]
    assert new != old and states == [(old, {old, new}), (new, {old, new}), (new, {new})]


def test_a_step_out_of_order_changes_nothing_and_names_the_next(certs):
    assert "run: use-new stage" in certs("trust-new", "stage")[2]
    before = contents(certs.pki)
    code, printed, said = certs("drop-old", "stage")
    assert (code, printed, contents(certs.pki)) == (1, "", before)
    assert "the next step for stage is use-new" in said


def test_a_switch_that_was_interrupted_is_taken_again(certs, monkeypatch):
    old = certs.pki.authority("stage").certificate
    certs("trust-new", "stage")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "unlink", lambda *_, **__: 1 / 0)
        Rotation(certs.pki, "stage").use_new()
    assert [certs(step, "stage")[0] for step in ("use-new", "drop-old")] == [0, 0]
    assert certs.pki.trusted("stage") == [certs.pki.authority("stage").certificate] != [old]


def test_a_second_authority_is_kept_and_one_added_to_a_copy_is_not_dropped_in_silence(
    certs, caplog
):
    theirs, misplaced = Authority.create("theirs"), Authority.create("misplaced")
    for path, added in (("authorities/cluster.crt", theirs), ("authn/cluster-ca.crt", misplaced)):
        with (certs.pki.root / path).open("ab") as bundle:
            bundle.write(added.certificate_pem)
    for step in ("trust-new", "use-new", "drop-old"):
        certs(step, "cluster")
    trusted = load_certificates(certs.pki.root / "authn/cluster-ca.crt")
    assert trusted == [theirs.certificate, certs.pki.authority("cluster").certificate]
    assert "no longer trusts 'CN=misplaced'" in caplog.text
