"""Encryption at rest."""

from kubestage import flags

ENCRYPTION_CONFIG = flags.text(
    "encryption-provider-config", "", "An EncryptionConfiguration: what to encrypt, and how."
)
ENCRYPTION_RELOAD = flags.boolean(
    "encryption-provider-config-automatic-reload", False, "Follow changes to that file."
)
