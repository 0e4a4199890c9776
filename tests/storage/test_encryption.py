"""Providers and their file. `test_sharing.py` checks the stored format against the reference."""

from contextlib import asynccontextmanager

import pytest

from kubestage.api.errors import ApiError
from kubestage.configfile import ConfigError
from kubestage_registry.encryption.keyring import Keyring
from kubestage_registry.encryption.loader import Loader
from tests.storage.keys import IDENTITY, keys, secret, start_plugin, write_configuration

KEY = "/registry/secrets/default/a"
DATA = b"k8s\0a password"


@pytest.fixture
def opened(tmp_path):
    @asynccontextmanager
    async def opened(rules):
        keyring = Keyring()
        keyring.loader = Loader(write_configuration(tmp_path / "keys.yaml", rules), keyring)
        try:
            await keyring.loader.load()
            yield keyring
        finally:
            await keyring.loader.close()

    return opened


@pytest.fixture
def plugin():
    with start_plugin() as plugin:
        yield plugin


@pytest.mark.parametrize("kind", ["aescbc", "aesgcm", "secretbox"])
async def test_a_key_is_rotated_and_then_withdrawn(opened, kind):
    async with opened({"secrets": [keys(kind, "old")]}) as cipher:
        stored = await cipher.seal("secrets", KEY, DATA)
        assert stored.startswith(f"k8s:enc:{kind}:v1:old:".encode()) and b"password" not in stored
        assert stored != await cipher.seal("secrets", KEY, DATA)
        assert await cipher.open("secrets", KEY, stored) == (DATA, False)
        for length in range(len(stored)):
            with pytest.raises(ApiError, match="cannot decrypt"):
                await cipher.open("secrets", KEY, stored[:length])
    async with opened({"secrets": [keys(kind, "new", "old"), IDENTITY]}) as cipher:
        assert await cipher.open("secrets", KEY, stored) == (DATA, True)
        assert await cipher.open("secrets", KEY, DATA) == (DATA, True)
    async with opened({"secrets": [keys(kind, "new")]}) as cipher:
        with pytest.raises(ApiError, match=f"the {kind} key 'old' is not in --encryption"):
            await cipher.open("secrets", KEY, stored)
        with pytest.raises(ApiError, match="identity is not among its providers"):
            await cipher.open("secrets", KEY, DATA)
        with pytest.raises(ApiError, match="is not the one that sealed it"):
            await cipher.open("secrets", KEY, stored.replace(b":old:", b":new:"))
    with pytest.raises(ApiError, match="key 'old'"):
        await Keyring().open("secrets", KEY, stored)


async def test_an_authenticated_value_cannot_be_moved_to_another_key(opened, plugin):
    for provider in (keys("aesgcm", "a"), plugin.provider()):
        async with opened({"secrets": [provider]}) as cipher:
            with pytest.raises(ApiError):
                await cipher.open("secrets", KEY + "b", await cipher.seal("secrets", KEY, DATA))


async def test_the_narrowest_rule_wins(opened):
    rules = {
        "events": [IDENTITY],
        "nodes widgets.example.com": [keys("aescbc", "named")],
        "*. *.apps": [keys("aescbc", "group")],
        "*.*": [keys("aescbc", "all")],
    }
    expected = {
        "minions": b"named",
        "example.com/widgets": b"named",
        "services/specs": b"group",
        "deployments": b"group",
        "roles": b"all",
        "example.com/gadgets": b"all",
    }
    async with opened(rules) as cipher:
        for collection, name in expected.items():
            assert (await cipher.seal(collection, KEY, DATA)).split(b":")[4] == name
            assert cipher.protects(collection)
        for collection in ("events", "ranges"):
            assert await cipher.seal(collection, KEY, DATA) == DATA
            assert not cipher.protects(collection)


async def test_a_plugin_is_asked_once_a_seed_and_its_key_can_change(opened, plugin):
    async with opened({"secrets": [plugin.provider()]}) as cipher:
        stored = [await cipher.seal("secrets", KEY, DATA) for _ in range(5)]
    async with opened({"secrets": [plugin.provider()]}) as cipher:
        assert [await cipher.open("secrets", KEY, each) for each in stored] == [(DATA, False)] * 5
        assert plugin.decryptions == 1
        plugin.key_id = "second"
        (client,) = cipher.loader.plugins.values()
        await client.refresh()
        assert await cipher.open("secrets", KEY, stored[0]) == (DATA, True)
        assert b"second" in await cipher.seal("secrets", KEY, DATA)
        plugin.health = "the vault is sealed"
        await client.refresh()
        assert "the vault is sealed" in cipher.loader.problem()


async def test_without_the_plugin_a_start_is_refused_and_writes_end(opened, plugin, monkeypatch):
    async with opened({"secrets": [plugin.provider()]}) as cipher:
        stored = await cipher.seal("secrets", KEY, DATA)
    rules = {"secrets": [plugin.provider("500ms"), IDENTITY]}
    async with opened(rules) as cipher:
        plugin.stop()
        await next(iter(cipher.loader.plugins.values())).refresh()
        assert b":kms:" in await cipher.seal("secrets", KEY, DATA)
        monkeypatch.setattr("kubestage_registry.encryption.kms._WRITE_WITHOUT_PLUGIN_SECONDS", 0)
        for attempt in (cipher.seal("secrets", KEY, DATA), cipher.open("secrets", KEY, stored)):
            with pytest.raises(ApiError, match=plugin.endpoint) as failure:
                await attempt
            assert failure.value.code == 503
    with pytest.raises(ConfigError, match="no answer in 500ms"):
        async with opened(rules):
            pass


async def test_a_wrong_file_does_not_replace_a_good_one(opened, plugin, tmp_path):
    plugin.stop()
    async with opened({"secrets": [keys("aesgcm", "old")]}) as cipher:
        for wrong in (keys("aesgcm"), plugin.provider("100ms")):
            write_configuration(tmp_path / "keys.yaml", {"secrets": [wrong]})
            with pytest.raises(ConfigError):
                await cipher.loader.load()
            assert b":old:" in await cipher.seal("secrets", KEY, DATA)


def kms(**settings):
    return {"kms": {"apiVersion": "v2", "name": "a", "endpoint": "unix:///none", **settings}}


def key(kind, text):
    return {kind: {"keys": [{"name": "a", "secret": text}]}}


WRONG = {
    "resources: at least one": {},
    "resources[0]: at least one resource and one provider": {"secrets": []},
    "providers[0]: a provider is exactly one of": {"secrets": [IDENTITY | keys("aescbc", "a")]},
    "providers[1]: a provider is exactly one of": {"secrets": [IDENTITY, {"identity": None}]},
    "unknown field `aesCBC`": {"secrets": [keys("aesCBC", "a")]},
    "providers[0].aescbc: at least one key": {"secrets": [keys("aescbc")]},
    "aescbc.keys[0]: the secret is not base64": {"secrets": [key("aescbc", "hunter2!")]},
    "key 'a' has 6 bytes, not 16 or 24 or 32": {"secrets": [key("aesgcm", "hunter22")]},
    "key 'a' has 24 bytes, not 32": {"secrets": [key("secretbox", secret("a")[:32])]},
    "kms: cachesize is not a setting": {"secrets": [kms(cachesize=1)]},
    "kms: KMS v1 is not supported": {"secrets": [kms(apiVersion="v1")]},
    "is not unix:///PATH": {"secrets": [kms(endpoint="/none")]},
    "more than zero": {"secrets": [kms(timeout="0s")]},
    "another KMS provider is named 'a'": {"secrets": [kms()], "pods": [kms(timeout="1s")]},
    "resources[0].resources[1]: 'Secrets' is not": {"pods Secrets": [IDENTITY]},
    "write '*.' for the core group": {"*": [IDENTITY]},
    "across all groups": {"secrets.*": [IDENTITY]},
    "write 'events'": {"events.events.k8s.io": [IDENTITY]},
    "listed twice": {"pods pods": [IDENTITY]},
    "'pods' overlaps '*.'": {"pods *.": [IDENTITY]},
    "'secrets' is hidden by the earlier '*.*'": {"*.*": [IDENTITY], "secrets": [IDENTITY]},
}


@pytest.mark.parametrize("expected", WRONG)
async def test_a_wrong_file_is_refused_with_its_place_and_cause(opened, tmp_path, expected):
    with pytest.raises(ConfigError) as refused:
        async with opened(WRONG[expected]):
            pass
    assert str(refused.value).startswith(f"{tmp_path}/keys.yaml: ")
    assert expected in str(refused.value) and "hunter2" not in str(refused.value)
