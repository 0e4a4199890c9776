"""What the stages take from Python, grpcio and lightkube-models without their promise."""

import ctypes
import os
import ssl
import subprocess
import sys

import pytest

from kubestage.flags import FlagError, read_settings
from kubestage.openapi import descriptions
from kubestage.pki.authority import Authority, Identity
from kubestage.runtime.process import GRPC_SETTINGS
from kubestage.tls import client_context
from kubestage_gateway.http import tls
from kubestage_gateway.http.unverified import lets_in


@pytest.fixture
def serving(tmp_path):
    authority = Authority.create("cluster")
    authority.write(tmp_path / "ca")
    certificate, key = authority.issue(Identity("a", hosts=("a",))).write(tmp_path / "tls")
    flags = [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"]
    return lambda *more: tls.Tls(read_settings("gateway", [*flags, *more], {}))


def holder(authority):
    pair = authority.issue(Identity("alice"))
    return client_context(None, pair.certificate_pem + pair.key_pem, verify=False)


def test_a_certificate_of_any_authority_is_passed_on(serving):
    assert lets_in(serving().front, holder(Authority.create("foreign")))


def test_a_python_that_hides_openssl_needs_the_clients_authority(serving, tmp_path, monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda path: object())
    with pytest.raises(FlagError, match=r"shared library, or give the gateway --client-ca-file"):
        serving()
    front = serving(f"--client-ca-file={tmp_path / 'ca.crt'}").front
    assert lets_in(front, holder(Authority.load(tmp_path / "ca")))
    assert not lets_in(front, holder(Authority.create("foreign")))


def test_a_callback_that_has_no_effect_stops_the_gateway(serving, monkeypatch):
    def only_asks(context):
        context.verify_mode = ssl.CERT_OPTIONAL
        return True

    monkeypatch.setattr(tls, "accept_any_chain", only_asks)
    with pytest.raises(FlagError, match="cannot pass client certificates on"):
        serving()


def test_a_missing_key_is_named(serving, tmp_path):
    with pytest.raises(FlagError, match=r"--tls-cert-file: .*absent: No such file"):
        serving(f"--tls-private-key-file={tmp_path / 'absent'}")


@pytest.mark.parametrize("bundle", [b"", b"\xef\xbb\xbf", b"text"])
def test_an_empty_bundle_never_means_the_systems_authorities(bundle):
    with pytest.raises(ValueError, match="holds no PEM certificate"):
        client_context(bundle)


def test_models_without_docstrings_are_named(tmp_path, monkeypatch, request):
    assert descriptions.problem() is None
    for name, text in {
        "lightkube_models-9.dist-info/METADATA": "Name: lightkube-models\nVersion: 9\n",
        "lightkube/models/scheduling_v1.py": "class PriorityClass:\n    value: int\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    descriptions._module.cache_clear()
    request.addfinalizer(descriptions._module.cache_clear)
    assert "lightkube-models 9 has none that can be read" in descriptions.problem()


def test_grpcio_knows_every_setting_that_it_is_given():
    opening = "import grpc; grpc.insecure_channel('127.0.0.1:1').close()"
    said = [
        subprocess.run(
            [sys.executable, "-c", opening],
            env=os.environ | GRPC_SETTINGS | {"GRPC_VERBOSITY": "ERROR"} | more,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        for more in ({}, {"GRPC_EXPERIMENTS": "-no_such_thing"})
    ]
    assert ["Unknown experiment" in each for each in said] == [False, True]
