import stat
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
from cryptography.x509.verification import PolicyBuilder, Store

from kubestage import STAGES
from kubestage.pki import Authority, ClusterPki, Identity, KeyPair, PkiError, authority
from kubestage.pki.files import replace_file
from tests.harness.disk import files_limited_to


@pytest.fixture
def pki(tmp_path):
    pki = ClusterPki(tmp_path)
    pki.ensure()
    return pki


def test_each_stage_holds_only_its_own_keys(pki):
    keys = {stage: {key.stem for key in pki.stage_dir(stage).glob("*.key")} for stage in STAGES}
    assert keys == {
        "gateway": {"tls", "serving"},
        "authn": {"tls", "service-account"},
        "authz": {"tls"},
        "admission": {"tls"},
        "registry": {"tls"},
        "aggregator-proxy": {"tls", "front-proxy", "kubelet-client"},
    }
    assert {stat.S_IMODE(key.stat().st_mode) for key in pki.root.rglob("*.key")} == {0o600}


def test_the_authority_of_users_cannot_sign_for_a_stage(pki):
    assert pki.authority("stage").signed(pki.pair("gateway/tls"))
    assert not pki.authority("stage").signed(pki.pair("admin/client"))
    assert not pki.authority("cluster").signed(pki.pair("gateway/tls"))


def test_only_what_is_due_is_renewed_and_it_keeps_its_key(pki):
    assert pki.ensure() == []
    name = "authz.kubestage.internal"
    expired = pki.authority("stage").issue(Identity(name, hosts=(name,)), lifetime=-timedelta(1))
    expired.write(pki.root / "authz/tls")
    assert pki.ensure() == ["authz/tls"]
    assert not pki.pair("authz/tls").due_for_renewal
    assert pki.pair("authz/tls").key_pem == expired.key_pem


def test_a_new_host_is_added_to_the_earlier_ones(pki):
    assert pki.ensure(["api.example.com"]) == ["gateway/serving"]
    pki.ensure(["2001:DB8:0::1"])
    assert {"api.example.com", "2001:db8::1", "localhost"} <= set(pki.pair("gateway/serving").hosts)
    assert pki.ensure(["2001:DB8:0::1"]) == []


def test_a_damaged_file_is_named_and_left_alone(pki):
    damaged = pki.root / "authorities/cluster.key"
    damaged.write_text("oops")
    with pytest.raises(PkiError, match=r"cluster\.key is not a readable"):
        pki.ensure()
    assert damaged.read_text() == "oops"


def test_a_key_of_another_certificate_is_refused(tmp_path):
    _, key = Authority.create("one").write(tmp_path / "ca")
    key.write_bytes(Authority.create("two").key_pem)
    with pytest.raises(PkiError, match="is not the key of"):
        KeyPair.load(tmp_path / "ca")


@contextmanager
def clock_off_by(days):
    class Wrong(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(authority, "datetime", Wrong)
        yield


@pytest.mark.parametrize("days", [1, 4000, -4000])
def test_what_a_wrong_clock_issued_is_issued_again_with_the_same_keys(tmp_path, days):
    pki = ClusterPki(tmp_path)
    with clock_off_by(days):
        everything = pki.ensure()
    keys = {path: path.read_bytes() for path in tmp_path.rglob("*.key")}
    assert pki.ensure() == everything
    assert keys == {path: path.read_bytes() for path in keys}
    assert (tmp_path / "authz/ca.crt").read_bytes() == pki.authority("stage").certificate_pem
    verifier = PolicyBuilder().store(Store([pki.authority("stage").certificate]))
    assert verifier.build_client_verifier().verify(pki.pair("authz/tls").certificate, []).chain
    assert pki.ensure() == []


def test_a_clock_that_is_behind_does_not_shorten_an_authority_s_life(pki):
    end = pki.authority("cluster").certificate.not_valid_after_utc
    with clock_off_by(-5000):
        pki.ensure()
    assert pki.pair("authorities/cluster").certificate.not_valid_after_utc >= end


def test_somebody_else_s_authority_that_is_not_valid_yet_is_named(tmp_path):
    with clock_off_by(2):
        Authority.create("theirs").write(tmp_path / "authorities/cluster")
    with pytest.raises(PkiError, match=r"cluster\.crt is valid from .* set the clock"):
        ClusterPki(tmp_path).ensure()


def test_a_full_disk_leaves_the_old_file_and_no_other(tmp_path):
    replace_file(path := tmp_path / "file", b"old")
    with files_limited_to(4), pytest.raises(OSError, match=f"too large: '{path}'"):
        replace_file(path, b"new and longer")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
