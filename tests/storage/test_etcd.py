"""Reaching etcd: TLS, the check at start, and members that fail."""

import asyncio
import os
import shutil
import signal
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from kubestage.api.errors import ApiError
from kubestage.flags import FlagError
from kubestage.local.ports import free_address
from kubestage.pki import Authority, Identity
from kubestage.tasks import keep_running
from kubestage_registry.encryption.keyring import Keyring
from kubestage_registry.storage.cache import Cache
from tests.storage.etcds import connect, start_etcd


async def refusal(urls, flags=None):
    with pytest.raises(FlagError) as refused:
        async with connect(urls, flags, seconds=0):
            pass
    return str(refused.value)


async def test_the_check_names_what_is_wrong_with_tls(tls_etcd, plain_etcd, tmp_path):
    (url,), good = tls_etcd.urls, tls_etcd.tls_flags
    stranger = Authority.create("stranger")
    authority, _ = map(str, stranger.write(tmp_path / "ca"))
    certificate, key = map(str, stranger.issue(Identity("client")).write(tmp_path / "client"))
    wrong_flags = {
        "not trusted (see --etcd-cafile)": {"etcd-cafile": authority},
        "give --etcd-certfile and --etcd-keyfile": {"etcd-certfile": "", "etcd-keyfile": ""},
        "--etcd-certfile was not accepted": {"etcd-certfile": certificate, "etcd-keyfile": key},
        "must be given together": {"etcd-keyfile": ""},
        "is not the key of": {"etcd-keyfile": key},
        f"--etcd-cafile: {key} holds no PEM certificate": {"etcd-cafile": key},
        "holds no PEM private key": {"etcd-keyfile": authority},
        f"--etcd-cafile: {tmp_path}/none: No such file": {"etcd-cafile": f"{tmp_path}/none"},
    }
    for expected, change in wrong_flags.items():
        assert expected in await refusal([url], good | change)
    assert "Hostname mismatch" in await refusal([url.replace("127.0.0.1", "localhost")], good)
    assert "try https" in await refusal([url.replace("https", "http")], good)
    assert "is it plain http?" in await refusal([plain_etcd.urls[0].replace("http", "https")], good)


async def test_the_check_names_what_is_wrong_with_the_urls(tls_etcd, plain_etcd):
    nobody = f"http://{free_address()}"
    assert f"{nobody}: connection refused" in await refusal([nobody])
    for url in ("ftp://127.0.0.1:1", "http://127.0.0.1", "http://127.0.0.1:x", "http://:1"):
        assert f"{url!r} is not" in await refusal([url])
    assert "hunter2" not in await refusal(["http://root:hunter2@127.0.0.1:1"])
    both = [*tls_etcd.urls, *plain_etcd.urls]
    assert "different clusters" in await refusal(both, tls_etcd.tls_flags)


async def test_a_start_needs_one_member_and_takes_files_as_windows_saves_them(tls_etcd, tmp_path):
    flags = {name: str(tmp_path / name) for name in tls_etcd.tls_flags}
    for name, path in tls_etcd.tls_flags.items():
        Path(flags[name]).write_text(Path(path).read_text(), "utf-8-sig", newline="\r\n")
    urls = [f"https://{free_address()}", tls_etcd.urls[0].removeprefix("https://")]
    async with connect(urls, flags) as backend:
        assert await backend.revision() > 0


def intermediate_authority():
    root, own = Authority.create("root"), Authority.create("intermediate")
    old = own.certificate
    validity = (old.not_valid_before_utc, old.not_valid_after_utc)
    signed = x509.CertificateBuilder(
        root.certificate.subject, old.subject, old.public_key(), 1, *validity, list(old.extensions)
    )
    return Authority(signed.sign(root.key, hashes.SHA256()), own.key)


async def test_the_authority_may_be_an_intermediate_one(tmp_path):
    with start_etcd(tmp_path, tls=True) as cluster:
        cluster.kill(0)
        cluster.issue_certificates(intermediate_authority())
        await asyncio.to_thread(cluster.start, 0)
        async with cluster.backend() as backend:
            assert await backend.revision() > 0


@asynccontextmanager
async def following(backend):
    cache = Cache("0", backend, "/registry", Keyring())
    task = asyncio.create_task(keep_running("following", cache.follow))
    try:
        yield cache
    finally:
        task.cancel()


async def persevere(attempt):
    async with asyncio.timeout(90):
        while True:
            try:
                return await attempt()
            except ApiError as error:
                assert error.code == 503
                await asyncio.sleep(0.05)


async def write_and_see(backend, cache, name):
    await persevere(cache.catch_up)
    revision = await backend.commit(f"/registry/things/{name}", b"{}", 0)
    await persevere(cache.catch_up)
    assert cache.collection("things").entries[name].revision == revision


async def test_reads_writes_and_watches_move_from_a_dead_or_paused_member(tmp_path):
    with start_etcd(tmp_path, size=3, tls=True) as cluster:
        async with cluster.backend() as backend, following(backend) as cache:
            await write_and_see(backend, cache, "first")
            cluster.kill(0)
            await write_and_see(backend, cache, "one is dead")
            await asyncio.to_thread(cluster.start, 0)
            cluster.processes[1].send_signal(signal.SIGSTOP)
            os.waitpid(cluster.processes[1].pid, os.WUNTRACED)
            await write_and_see(backend, cache, "one is paused")
            assert len(cache.collection("things").entries) == 3


async def test_new_certificates_are_taken_up_and_replaced_data_is_read_again(tmp_path):
    with start_etcd(tmp_path, tls=True) as cluster:
        async with cluster.backend() as backend, following(backend) as cache:
            await write_and_see(backend, cache, "first")
            cluster.kill(0)
            cluster.issue_certificates()
            await asyncio.to_thread(cluster.start, 0)
            await write_and_see(backend, cache, "second")

            cluster.kill(0)
            shutil.rmtree(tmp_path / "data-0")
            await asyncio.to_thread(cluster.start, 0)
            await write_and_see(backend, cache, "third")
            assert list(cache.collection("things").entries) == ["third"]
