"""Kills an embedded server during writes, again and again: `python -m tests.embedded.killing N`."""

import http.client
import itertools
import multiprocessing
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from kubestage.flags import stage_packages
from kubestage.local.embedding import taken_by_any_stage
from kubestage.local.ports import LOOPBACK, free_address, free_port
from kubestage.local.processes import answers_ok
from kubestage.pki import ClusterPki
from kubestage.runtime.embedded import serve_embedded
from kubestage.testing import Client
from tests.harness import config_map, eventually

MAPS = "/api/v1/namespaces/default/configmaps"
WRITERS = 4


class Writer:
    """Counts up in one object, and makes a new object for every tenth step."""

    def __init__(self, client, name):
        self.name = name
        self.count = 0
        """The last that was acknowledged."""
        self.created = {}
        self._client = client
        self._names = (f"{name}-{n}" for n in itertools.count())

    def write_until_cut_off(self):
        with suppress(OSError, http.client.HTTPException):
            while True:
                body = config_map(self.name, count=str(self.count + 1))
                apply = f"{MAPS}/{self.name}?fieldManager=writer"
                self._client.request("PATCH", apply, body, "application/apply-patch+yaml")
                self.count += 1
                if self.count % 10 == 0:
                    made = self._client.request("POST", MAPS, config_map(next(self._names)))
                    self.created[made["metadata"]["name"]] = made

    def check(self, stored):
        count = int(stored[self.name]["data"]["count"]) if self.name in stored else 0
        # The write that was cut off may or may not have been made.
        assert count - self.count in (0, 1), f"{self.name}: {self.count} became {count}"
        self.count = count
        for name, made in self.created.items():
            assert stored[name]["metadata"] == made["metadata"]


def survive(directory, kills):
    """Returns how many writes were acknowledged."""
    pki, port, admin = ClusterPki(directory / "pki"), free_port(), free_address()
    pki.ensure()
    flags = {
        "sqlite-file": str(directory / "objects.sqlite"),
        "etcd-compaction-interval": "100ms",
        "bind-address": LOOPBACK,
        "advertise-address": LOOPBACK,
        "secure-port": str(port),
        "admin-address": admin,
    }
    argv = taken_by_any_stage(pki.flags() | flags)
    url, authority = f"https://{LOOPBACK}:{port}", pki.cluster_ca.read_bytes()
    client = Client(url, authority, pki.pair("admin/client"), directory)
    writers, chance = [Writer(client, f"writer-{n}") for n in range(WRITERS)], random.Random(1)
    # Each server is forked from one process that has done the importing.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([f"{name}.main" for name in stage_packages().values()])
    for killed in range(kills + 1):
        server = processes.Process(target=serve_embedded, args=(argv,), daemon=True)
        server.start()
        with ThreadPoolExecutor(WRITERS) as pool:
            try:
                eventually(lambda: answers_ok(f"http://{admin}/readyz"), timeout=200)
                stored = {each["metadata"]["name"]: each for each in client.find(MAPS)["items"]}
                for writer in writers:
                    writer.check(stored)
                if killed == kills:
                    break
                goal = sum(writer.count for writer in writers) + chance.randint(5, 40)
                writing = [pool.submit(writer.write_until_cut_off) for writer in writers]
                eventually(lambda n=goal: sum(w.count for w in writers) >= n, interval=0.003)
                time.sleep(chance.random() / 100)
            finally:
                server.kill()
                server.join()
        for each in writing:
            each.result()
    return sum(writer.count + len(writer.created) for writer in writers)


if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{kills} kills, {survive(Path(scratch), kills)} writes, none lost")
