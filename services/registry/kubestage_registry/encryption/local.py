"""The providers whose keys are in the configuration file."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.padding import PKCS7
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from kubestage_registry.encryption.keyring import ENCRYPTED, Unreadable

_BLOCK = 16
_NONCE = 12
_MISMATCH = "is not the one that sealed it, or the value is damaged"


def gcm_seal(secret: bytes, key: bytes, data: bytes) -> bytes:
    nonce = os.urandom(_NONCE)
    return nonce + AESGCM(secret).encrypt(nonce, data, key)


def gcm_open(secret: bytes, key: bytes, sealed: bytes) -> bytes:
    try:
        return AESGCM(secret).decrypt(sealed[:_NONCE], sealed[_NONCE:], key)
    except (InvalidTag, ValueError):
        raise Unreadable(_MISMATCH) from None


class _NamedKey:
    kind: str
    sizes: tuple[int, ...] = (16, 24, 32)

    def __init__(self, name: str, secret: bytes) -> None:
        self.prefix = ENCRYPTED + f"{self.kind}:v1:{name}:".encode()
        self._secret = secret


class AesGcm(_NamedKey):
    kind = "aesgcm"

    async def seal(self, key: bytes, data: bytes) -> bytes:
        return gcm_seal(self._secret, key, data)

    async def open(self, key: bytes, sealed: bytes, wait: bool = True) -> tuple[bytes, bool]:
        return gcm_open(self._secret, key, sealed), False


class AesCbc(_NamedKey):
    kind = "aescbc"

    async def seal(self, key: bytes, data: bytes) -> bytes:
        vector, padder = os.urandom(_BLOCK), PKCS7(8 * _BLOCK).padder()
        cipher = Cipher(algorithms.AES(self._secret), modes.CBC(vector)).encryptor()
        return vector + cipher.update(padder.update(data) + padder.finalize()) + cipher.finalize()

    async def open(self, key: bytes, sealed: bytes, wait: bool = True) -> tuple[bytes, bool]:
        unpadder = PKCS7(8 * _BLOCK).unpadder()
        try:
            cipher = Cipher(algorithms.AES(self._secret), modes.CBC(sealed[:_BLOCK])).decryptor()
            padded = cipher.update(sealed[_BLOCK:]) + cipher.finalize()
            data = unpadder.update(padded) + unpadder.finalize()
        except ValueError:
            raise Unreadable(_MISMATCH) from None
        # CBC proves nothing, and one wrong key in 256 leaves valid padding.
        if not data.startswith((b"k8s\0", b'{"')):
            raise Unreadable(_MISMATCH)
        return data, False


class Secretbox(_NamedKey):
    kind = "secretbox"
    sizes = (32,)

    async def seal(self, key: bytes, data: bytes) -> bytes:
        return bytes(SecretBox(self._secret).encrypt(data))

    async def open(self, key: bytes, sealed: bytes, wait: bool = True) -> tuple[bytes, bool]:
        try:
            return SecretBox(self._secret).decrypt(sealed), False
        except CryptoError:
            raise Unreadable(_MISMATCH) from None


KEY_TYPES: dict[str, type[AesGcm | AesCbc | Secretbox]] = {
    "aesgcm": AesGcm,
    "aescbc": AesCbc,
    "secretbox": Secretbox,
}
