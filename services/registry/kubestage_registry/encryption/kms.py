"""KMS v2. A plugin wraps one seed, and each write derives a key of its own from that.

So the plugin is asked once for each seed, and not once for each object.
"""

import asyncio
import logging
import os
import time
import uuid
from contextlib import suppress
from typing import Any, NamedTuple

import grpc
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from google.protobuf.message import DecodeError, Message

from kubestage.api.errors import ApiError, unavailable
from kubestage.expiring import Expiring
from kubestage.pb import kms_pb2 as pb
from kubestage.tasks import detach
from kubestage.telemetry.tracing import calling
from kubestage_registry.encryption.config import KmsSection
from kubestage_registry.encryption.keyring import ENCRYPTED, Unreadable
from kubestage_registry.encryption.local import gcm_open, gcm_seal

log = logging.getLogger(__name__)

_SIZE = 32
# kube-apiserver refuses to read an envelope with more than these.
_LONGEST_FIELD = 1024
_LONGEST_ANNOTATIONS = 32 << 10
# With the plugin gone, the key may have been withdrawn, so writes do not go on for ever.
_WRITE_WITHOUT_PLUGIN_SECONDS = 180.0
_KEEP_SECRET_SECONDS = 24 * 3600.0
_RETRY_SECONDS = 1.0
_OPTIONS = [
    ("grpc.default_authority", "localhost"),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


class _Seed(NamedTuple):
    secret: bytes
    envelope: pb.Envelope
    """Whole but for its data."""


def _derive(seed: bytes, salt: bytes) -> bytes:
    return HKDFExpand(SHA256(), _SIZE, salt).derive(seed)


def _wrapping(envelope: pb.Envelope) -> tuple[object, ...]:
    return envelope.wrapped_secret, envelope.key_id, *sorted(envelope.annotations.items())


class KmsPlugin:
    def __init__(self, section: KmsSection) -> None:
        self.prefix = ENCRYPTED + f"kms:v2:{section.name}:".encode()
        self.problem: str | None = "it has not answered yet"
        self._section = section
        self._channel = grpc.aio.insecure_channel(section.target, _OPTIONS)
        self._seed: _Seed | None = None
        self._confirmed_at = 0.0
        self._secrets: Expiring[tuple[object, ...], bytes] = Expiring()
        self._failures: Expiring[tuple[object, ...], str] = Expiring()
        self._asking: dict[tuple[object, ...], asyncio.Task[bytes | str]] = {}

    async def refresh(self) -> None:
        """Asks after the plugin's health, and makes a new seed if its key has changed."""
        try:
            status = await self._call("Status", pb.StatusRequest(), pb.StatusResponse)
            if status.version not in ("v2", "v2beta1"):
                raise self._failure(f"it speaks {status.version!r}, not v2")
            if status.healthz != "ok":
                raise self._failure(f"it reports {status.healthz!r}")
            if self._seed is None or self._seed.envelope.key_id != status.key_id:
                self._seed = await self._new_seed(status.key_id)
                log.info("encrypting with a new key", extra={"kms": self._section.name})
        except ApiError as error:
            if error.message != self.problem:
                log.warning("%s", error.message)
            self.problem = error.message
        else:
            self.problem, self._confirmed_at = None, time.monotonic()

    async def _new_seed(self, key_id: str) -> _Seed:
        secret = os.urandom(_SIZE)
        request = pb.EncryptRequest(plaintext=secret, uid=str(uuid.uuid4()))
        reply = await self._call("Encrypt", request, pb.EncryptResponse)
        if reply.key_id != key_id:
            raise self._failure("Encrypt and Status name different keys")
        for name, value in (("key ID", key_id.encode()), ("ciphertext", reply.ciphertext)):
            if not 0 < len(value) <= _LONGEST_FIELD:
                raise self._failure(f"its {name} must have 1 to {_LONGEST_FIELD} bytes")
        if sum(len(k) + len(v) for k, v in reply.annotations.items()) > _LONGEST_ANNOTATIONS:
            raise self._failure(f"its annotations have more than {_LONGEST_ANNOTATIONS} bytes")
        envelope = pb.Envelope(
            key_id=key_id,
            wrapped_secret=reply.ciphertext,
            annotations=reply.annotations,
            secret=pb.Envelope.SEED,
        )
        self._remember(envelope, secret)
        return _Seed(secret, envelope)

    async def seal(self, key: bytes, data: bytes) -> bytes:
        seed = self._seed
        if seed is None or time.monotonic() - self._confirmed_at > _WRITE_WITHOUT_PLUGIN_SECONDS:
            raise unavailable(self.problem or "the KMS plugin has not been heard from")
        salt = os.urandom(_SIZE)
        envelope = pb.Envelope(data=salt + gcm_seal(_derive(seed.secret, salt), key, data))
        envelope.MergeFrom(seed.envelope)
        return envelope.SerializeToString()

    async def open(self, key: bytes, sealed: bytes, wait: bool = True) -> tuple[bytes, bool]:
        envelope = pb.Envelope()
        with suppress(DecodeError):
            envelope = pb.Envelope.FromString(sealed)
        if not (envelope.data and envelope.wrapped_secret):
            raise Unreadable("cannot open a damaged value")
        secret, data = await self._unwrap(envelope, wait), envelope.data
        if envelope.secret != pb.Envelope.SEED:
            return gcm_open(secret, key, data), True
        outdated = self._seed is not None and self._seed.envelope.key_id != envelope.key_id
        return gcm_open(_derive(secret, data[:_SIZE]), key, data[_SIZE:]), outdated

    async def _unwrap(self, envelope: pb.Envelope, wait: bool) -> bytes:
        wrapping = _wrapping(envelope)
        if kept := self._secrets.get(wrapping):
            return kept
        # Thousands of objects share a seed, and must not each wait for a plugin that hangs.
        if failure := self._failures.get(wrapping):
            raise unavailable(failure)
        if wrapping not in self._asking:
            self._asking[wrapping] = detach(self._decrypt(envelope))
        if not wait:
            raise self._failure("it is being asked for a key")
        if isinstance(outcome := await asyncio.shield(self._asking[wrapping]), str):
            raise unavailable(outcome)
        return outcome

    async def _decrypt(self, envelope: pb.Envelope) -> bytes | str:
        """The secret, or why the plugin did not give it."""
        wrapping = _wrapping(envelope)
        request = pb.DecryptRequest(
            ciphertext=envelope.wrapped_secret,
            uid=str(uuid.uuid4()),
            key_id=envelope.key_id,
            annotations=envelope.annotations,
        )
        try:
            secret: bytes = (await self._call("Decrypt", request, pb.DecryptResponse)).plaintext
        except ApiError as error:
            self._failures.put(wrapping, error.message, _RETRY_SECONDS)
            return error.message
        finally:
            del self._asking[wrapping]
        self._remember(envelope, secret)
        return secret

    def _remember(self, envelope: pb.Envelope, secret: bytes) -> None:
        self._secrets.put(_wrapping(envelope), secret, _KEEP_SECRET_SECONDS)

    async def _call(self, method: str, request: Message, reply: type[Message]) -> Any:
        call: Any = self._channel.unary_unary(
            f"/v2.KeyManagementService/{method}", type(request).SerializeToString, reply.FromString
        )
        try:
            about = {"rpc.system": "grpc", "rpc.method": method, "peer.service": self._section.name}
            with calling(f"KMS {method}", f"KMS plugin {self._section.name}", about):
                return await call(request, timeout=self._section.seconds, wait_for_ready=True)
        except grpc.aio.AioRpcError as error:
            silent = error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
            why = f"no answer in {self._section.timeout}" if silent else error.details()
            raise self._failure(f"{method}: {why}") from None

    def _failure(self, why: str) -> ApiError:
        return unavailable(f"KMS plugin {self._section.name} at {self._section.endpoint}: {why}")

    async def close(self) -> None:
        await self._channel.close(self._section.seconds)
