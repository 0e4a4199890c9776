"""Writers, readers and watchers that record what they send and what they are told."""

import asyncio
import itertools
import json
import random
import secrets
import ssl
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

import aiohttp

from tests.chaos.history import History, Operation, Version, WatchSession
from tests.harness import manifest

KEYS = tuple(f"key-{number}" for number in range(5))
MIX = {"create": 3, "append": 8, "replace": 3, "delete": 1, "get": 6, "list": 2}
THINKING_TIME = 0.03
# A mirror that has been silent for ten seconds stops answering, so no right outlives this.
REVOCATION_BOUND = 12.0


def tokens_of(obj):
    return tuple(obj["template"]["spec"]["containers"][0]["args"])


def version_of(obj):
    return Version(obj["metadata"]["name"], int(obj["metadata"]["resourceVersion"]), tokens_of(obj))


def template(key, token, **metadata):
    spec = {"containers": [{"name": "c", "image": "i", "args": [token]}]}
    return manifest("v1", "PodTemplate", key, metadata=metadata, template={"spec": spec})


def client_session(pki):
    context = ssl.create_default_context(cafile=pki.cluster_ca)
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=context))


class Workload:
    """`gateways` returns the URLs to choose from, as a balancer would."""

    def __init__(self, session, gateways, seed, *, patience=3.0, watch_seconds=1800):
        self.history = History()
        self.namespace = f"chaos-{secrets.token_hex(4)}"
        self.path = f"/api/v1/namespaces/{self.namespace}/podtemplates"
        self.session = session
        self._gateways = gateways
        self._random = random.Random(seed)
        self._patience = patience
        self._watch_seconds = watch_seconds
        self._tokens = (f"t{number}" for number in itertools.count())
        self._revisions = dict.fromkeys(KEYS, 1)
        self._open_watches = {}
        self._stopping = False

    def url(self, path):
        return self._random.choice(self._gateways()) + path

    @contextmanager
    def patient(self, seconds):
        usual, self._patience = self._patience, seconds
        try:
            yield
        finally:
            self._patience = usual

    async def send(self, method, path, body=None, *, user="admin", content_type=None, patience=0):
        """The status code and the body, or 0 if no whole answer came."""
        headers = {"Authorization": f"Bearer {user}-token"}
        headers["Content-Type"] = content_type or "application/json"
        url, timeout = self.url(path), aiohttp.ClientTimeout(total=patience or self._patience)
        try:
            async with self.session.request(
                method, url, json=body, headers=headers, timeout=timeout
            ) as reply:
                return reply.status, json.loads(await reply.read())
        except (aiohttp.ClientError, TimeoutError, json.JSONDecodeError) as error:
            return 0, repr(error)

    async def insist(self, method, path, body=None, *, accept=(200, 201)):
        while (answer := await self.send(method, path, body))[0] not in accept:
            await asyncio.sleep(0.1)
        return answer[1]

    @asynccontextmanager
    async def running(self, *, clients=6, watchers=3):
        """On leaving, the clients finish, and the watchers get time to see the last write."""
        namespace = manifest("v1", "Namespace", self.namespace)
        await self.insist("POST", "/api/v1/namespaces", namespace, accept=(201, 409))
        async with asyncio.TaskGroup() as group:
            background = [group.create_task(self._watcher(n)) for n in range(watchers)]
            background += [group.create_task(self._intruder()), group.create_task(self._revoked())]
            workers = [group.create_task(self._client()) for _ in range(clients)]
            yield self
            self._stopping = True
            await asyncio.gather(*workers)
            await self._settle(watchers)
            # One that was cancelled on its way would look unanswered.
            while any(op.verb == "forbidden" and not op.ended for op in self.history.operations):
                await asyncio.sleep(0.01)
            for task in background:
                task.cancel()

    async def progress(self, writes):
        """Wait until this many more writes have been acknowledged."""
        start = len(self.history.operations)
        while (
            sum(op.succeeded and bool(op.token) for op in self.history.operations[start:]) < writes
        ):
            await asyncio.sleep(0.1)

    def forget(self):
        """Drop the finished operations and the watches from the history, and return the former."""
        operations = self.history.operations
        self.history = History([each for each in operations if not each.ended])
        return [each for each in operations if each.ended]

    def watches_have_reached(self, revision):
        watches = self._open_watches.values()
        return all(_reached(each) >= revision and not each.broken_at for each in watches)

    async def perform(self, verb, key, **options):
        """The options are those of `send`. A `patience` abandons the request when it runs out."""
        operation = Operation(verb, key, time.monotonic(), abandoned="patience" in options)
        if verb in ("create", "append", "replace"):
            operation.token = next(self._tokens)
        if verb in ("replace", "delete"):
            operation.precondition = self._revisions[key]
        self.history.operations.append(operation)
        operation.code, body = await self.request(operation, partial(self.send, **options))
        operation.ended = time.monotonic()
        if not operation.succeeded:
            operation.message = body["message"] if operation.code else body
        elif verb != "delete":
            operation.revision = int(body["metadata"]["resourceVersion"])
            operation.seen = tuple(map(version_of, body["items"] if verb == "list" else [body]))
            self._revisions.update({each.key: each.revision for each in operation.seen})
        return operation

    async def request(self, operation, send):
        key, token, revision = operation.key, operation.token, str(operation.precondition)
        path = f"{self.path}/{key}"
        match operation.verb:
            case "create":
                return await send("POST", self.path, template(key, token))
            case "append":
                patch = [
                    {"op": "add", "path": "/template/spec/containers/0/args/-", "value": token}
                ]
                return await send("PATCH", path, patch, content_type="application/json-patch+json")
            case "replace":
                return await send("PUT", path, template(key, token, resourceVersion=revision))
            case "delete":
                return await send("DELETE", path, {"preconditions": {"resourceVersion": revision}})
        return await send("GET", path if operation.verb == "get" else self.path)

    async def _client(self):
        while not self._stopping:
            (verb,) = self._random.choices(list(MIX), list(MIX.values()))
            await self.perform(verb, "" if verb == "list" else self._random.choice(KEYS))
            await asyncio.sleep(THINKING_TIME)

    async def _forbidden(self, why, method, path, body=None, *, user):
        operation = Operation("forbidden", why, time.monotonic())
        self.history.operations.append(operation)
        operation.code, answer = await self.send(method, path, body, user=user)
        operation.ended = time.monotonic()
        if operation.failed:
            operation.message = str(answer)
        await asyncio.sleep(0.1)

    async def _intruder(self):
        """One request for each stage that can refuse: authn, authz and admission."""
        nowhere = f"/api/v1/namespaces/{self.namespace}-missing/podtemplates"
        for token in self._tokens:
            await self._forbidden("an unknown token", "GET", self.path, user="nobody")
            await self._forbidden("no role", "GET", self.path, user="bob")
            body = template(token, token)
            await self._forbidden("no such namespace", "POST", nowhere, body, user="admin")

    async def grant(self, name, user):
        """Let a user read the keys, and return the path of the binding."""
        path = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.namespace}/rolebindings"
        binding = {
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "User", "name": user}],
        }
        await self.insist("POST", path, binding, accept=(201, 409))
        return f"{path}/{name}"

    async def _revoked(self):
        for name in self._tokens:
            binding = await self.grant(name, "alice")
            await self.send("GET", self.path, user="alice")
            # Emptied, not deleted: a create whose answer was lost could still be on its way.
            emptied = await self.insist("GET", binding) | {"subjects": []}
            await self.insist("PUT", binding, emptied, accept=(200, 409))
            await asyncio.sleep(REVOCATION_BOUND)
            for _ in range(20):
                await self._forbidden("a revoked right", "GET", self.path, user="alice")

    async def _watcher(self, number):
        since = 0
        while True:
            if not since:
                since = int((await self.insist("GET", self.path))["metadata"]["resourceVersion"])
            watch = self._open_watches[number] = WatchSession(since)
            self.history.watches.append(watch)
            gone, due = False, time.monotonic() + self._watch_seconds
            with suppress(aiohttp.ClientError, TimeoutError):
                gone = await self._follow(watch)
            if (now := time.monotonic()) < due:
                watch.broken_at = now
            since = 0 if gone else _reached(watch)
            await asyncio.sleep(0.1)

    async def _follow(self, watch):
        """Record events until the watch ends. Returns whether it ended with 410 Gone."""
        async with self.session.get(
            self.url(self.path),
            params={
                "watch": "1",
                "resourceVersion": watch.since,
                "allowWatchBookmarks": "true",
                "timeoutSeconds": self._watch_seconds,
            },
            headers={"Authorization": "Bearer admin-token"},
            timeout=aiohttp.ClientTimeout(sock_connect=self._patience),
        ) as reply:
            if reply.status != 200:
                return reply.status == 410
            async for line in reply.content:
                event = json.loads(line)
                kind, obj = event["type"], event["object"]
                if kind == "ERROR":
                    return obj["code"] == 410
                if kind == "BOOKMARK":
                    version = Version("", int(obj["metadata"]["resourceVersion"]), None)
                else:
                    version = version_of(obj)
                watch.events.append((kind, version))
        return False

    async def _settle(self, watchers):
        while not (last := await self.perform("create", f"last-{next(self._tokens)}")).succeeded:
            await asyncio.sleep(0.1)
        self.last_revision = last.revision
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            watches = self._open_watches.values()
            if sum(_reached(watch) >= last.revision for watch in watches) == watchers:
                break
            await asyncio.sleep(0.05)
        for watch in self._open_watches.values():
            watch.final = True


def _reached(watch):
    return watch.events[-1][1].revision if watch.events else watch.since
