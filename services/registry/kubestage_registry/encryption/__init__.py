"""Encryption at rest, in the format that kube-apiserver stores."""

from functools import partial

from kubestage.flags import FlagError
from kubestage.runtime import Context
from kubestage_registry.encryption.keyring import Keyring
from kubestage_registry.flags.encryption import ENCRYPTION_CONFIG, ENCRYPTION_RELOAD

_WAIT_FOR_PLUGINS = 20.0


async def open_cipher(context: Context) -> Keyring:
    path, reloads = context.settings[ENCRYPTION_CONFIG], context.settings[ENCRYPTION_RELOAD]
    keyring = Keyring()
    if not path:
        if reloads:
            raise FlagError(f"--{ENCRYPTION_RELOAD.name} needs --{ENCRYPTION_CONFIG.name}")
        return keyring

    # A registry that encrypts nothing is spared these imports.
    from kubestage_registry.encryption.loader import Loader

    loader = Loader(path, keyring)
    context.on_stop(loader.close)
    # Without its keys a registry would not see stored definitions, and would deny that they exist.
    await loader.load(_WAIT_FOR_PLUGINS)
    if reloads or loader.plugins:
        context.checks["kms-providers"] = loader.problem
        context.background("following encryption keys", partial(loader.follow, reloads))
    return keyring
