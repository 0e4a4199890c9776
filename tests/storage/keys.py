"""Encryption configurations, and a KMS v2 plugin on a Unix socket."""

import base64
import hashlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import yaml
from cryptography.fernet import Fernet

from kubestage.pb import kms_pb2 as pb
from kubestage.pki.files import replace_file

IDENTITY = {"identity": {}}
ANNOTATIONS = {"vault.example.com": b"north"}


def secret(name):
    return base64.b64encode(hashlib.sha256(name.encode()).digest()).decode()


def _fernet(name):
    return Fernet(base64.urlsafe_b64encode(base64.b64decode(secret(name))))


def keys(kind, *names):
    return {kind: {"keys": [{"name": name, "secret": secret(name)} for name in names]}}


def write_configuration(path, rules):
    """`rules` maps resources, separated by spaces, to their providers."""
    document = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": k.split(), "providers": v} for k, v in rules.items()],
    }
    replace_file(path, yaml.safe_dump(document).encode())
    return str(path)


class Plugin:
    def __init__(self, socket):
        self.endpoint = f"unix://{socket}"
        self.key_id = "first"
        self.health = "ok"
        self.decryptions = 0
        self._server = None

    def provider(self, timeout="30s"):
        settings = {"name": "vault", "endpoint": self.endpoint, "timeout": timeout}
        return {"kms": {"apiVersion": "v2", **settings}}

    def start(self):
        methods = {
            name: grpc.unary_unary_rpc_method_handler(
                getattr(self, f"_{name.lower()}"),
                getattr(pb, f"{name}Request").FromString,
                lambda reply: reply.SerializeToString(),
            )
            for name in ("Status", "Encrypt", "Decrypt")
        }
        service = grpc.method_handlers_generic_handler("v2.KeyManagementService", methods)
        self._server = grpc.server(ThreadPoolExecutor(2), [service])
        self._server.add_insecure_port(self.endpoint)
        self._server.start()

    def stop(self):
        self._server.stop(0).wait()

    def _status(self, request, context):
        return pb.StatusResponse(version="v2", healthz=self.health, key_id=self.key_id)

    def _encrypt(self, request, context):
        ciphertext = _fernet(self.key_id).encrypt(request.plaintext)
        return pb.EncryptResponse(
            ciphertext=ciphertext, key_id=self.key_id, annotations=ANNOTATIONS
        )

    def _decrypt(self, request, context):
        assert request.uid and dict(request.annotations) == ANNOTATIONS
        self.decryptions += 1
        plaintext = _fernet(request.key_id).decrypt(request.ciphertext)
        return pb.DecryptResponse(plaintext=plaintext)


@contextmanager
def start_plugin():
    # A socket's path must be shorter than pytest's are.
    with tempfile.TemporaryDirectory() as directory:
        plugin = Plugin(f"{directory}/kms.sock")
        plugin.start()
        try:
            yield plugin
        finally:
            plugin.stop()
