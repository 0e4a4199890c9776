"""A bug may end a watch or delay a mirror. It may not lose a change, or go unlogged."""

import asyncio
import itertools
import json
from contextlib import contextmanager

import httpx
import pytest

from kubestage.api.errors import ApiError, internal
from kubestage.tasks import SharedCheck, detach
from kubestage_authz.rbac import Binding
from kubestage_gateway.watch import audience
from kubestage_registry.storage.collection import Collection
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store.objects import Objects
from tests.harness import config_map, manifest
from tests.harness.patchable import kube_server  # noqa: F401


class Bug(Exception):
    pass


def fail_once(monkeypatch, owner, name, when=lambda *_: True):
    real, failures = getattr(owner, name), itertools.count()

    def faulty(*arguments, **options):
        if when(*arguments) and not next(failures):
            raise Bug
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, faulty)


def logged(caplog):
    return [each for each in caplog.records if each.exc_info and each.exc_info[0] is Bug]


@contextmanager
def watching(kube, path, **params):
    params |= {"watch": "1", "allowWatchBookmarks": "true", "timeoutSeconds": 20}
    with (
        httpx.Client(verify=kube.ssl_context, trust_env=False, timeout=60) as client,
        client.stream("GET", kube.url + path, params=params) as response,
    ):
        yield map(json.loads, response.iter_lines())


@pytest.mark.parametrize(
    "place",
    [
        (audience, "watch_event"),
        (audience.Audience, "_events"),
        (audience.Audience, "offer", lambda _, changes, *rest: changes),
    ],
    ids=lambda place: place[1],
)
def test_a_failure_in_the_gateway_ends_the_watch(kube, kube_namespace, monkeypatch, caplog, place):
    maps = f"/api/v1/namespaces/{kube_namespace}/configmaps"
    kube.apply(config_map("replayed"), kube_namespace)
    with watching(kube, maps) as events:
        next(events)
        first = kube.apply(config_map("first"), kube_namespace)
        assert next(events)["object"] == first
        fail_once(monkeypatch, *place)
        kube.apply(config_map("second"), kube_namespace)
        kube.apply(config_map("third"), kube_namespace)
        ending = next(events)
        assert (ending["type"], ending["object"].get("code")) == ("ERROR", 500)
        assert not list(events)
    assert logged(caplog)
    with watching(kube, maps, resourceVersion=first["metadata"]["resourceVersion"]) as events:
        kube.apply(config_map("fourth"), kube_namespace)
        names = [each["object"]["metadata"]["name"] for each in itertools.islice(events, 3)]
    assert names == ["second", "third", "fourth"]


def test_a_selector_does_not_pass_over_what_cannot_be_read(kube, kube_namespace, monkeypatch):
    maps, labels = f"/api/v1/namespaces/{kube_namespace}/configmaps", {"labels": {"a": "b"}}
    kube.apply(config_map("replayed", metadata=labels), kube_namespace)
    readable = Entry.facts

    def facts(entry, family):
        if entry.key.endswith("/sealed"):
            raise internal("its key is missing")
        return readable(entry, family)

    with watching(kube, maps, labelSelector="a=b") as events:
        seen = next(events)["object"]["metadata"]["resourceVersion"]
        with monkeypatch.context() as patch:
            patch.setattr(Entry, "facts", facts)
            with pytest.raises(ApiError, match="its key is missing"):
                kube.request("POST", maps, config_map("sealed", metadata=labels))
            kube.apply(config_map("later", metadata=labels), kube_namespace)
            assert next(events, None) is None
    with watching(kube, maps, labelSelector="a=b", resourceVersion=seen) as events:
        assert next(events)["object"]["metadata"]["name"] == "sealed"


def test_a_right_is_revoked_though_the_mirror_s_listener_failed(kube, monkeypatch, caplog):
    group, alice = "rbac.authorization.k8s.io", kube.user("alice")
    role = {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"apiGroup": group, "kind": "User", "name": "alice"}]
    binding = manifest(f"{group}/v1", "ClusterRoleBinding", "a", roleRef=role, subjects=subjects)
    kube.apply(binding)
    alice.request("GET", "/api/v1/secrets")
    field, failures = Binding.subjects, itertools.count()

    def subjects_of(each):
        if not next(failures):
            raise Bug
        return field.__get__(each)

    def refused():
        try:
            alice.request("GET", "/api/v1/secrets")
        except ApiError as error:
            return error.code == 403
        return False

    with monkeypatch.context() as patch:
        patch.setattr(Binding, "subjects", property(subjects_of))
        kube.request("DELETE", kube.path(binding))
        kube.wait(lambda: logged(caplog))
    kube.wait(refused, 10)


def test_a_controller_comes_back_to_what_it_failed_on(kube, monkeypatch, caplog):
    fail_once(
        monkeypatch, Objects, "ensure", lambda _, obj: obj["metadata"].get("namespace") == "a"
    )
    kube.request("POST", "/api/v1/namespaces", manifest("v1", "Namespace", "a"))
    kube.wait(lambda: kube.find("/api/v1/namespaces/a/serviceaccounts/default"), 10)
    assert logged(caplog)


def test_one_listener_s_failure_keeps_a_change_from_no_other(caplog):
    def faulty(_):
        raise Bug

    collection, told = Collection("things", 1), []
    collection.listeners += faulty, told.append
    collection.put("a", Entry("a", b"{}", 2), 2)
    assert told == collection.changes_since(1) != []
    assert logged(caplog)


async def fail():
    raise Bug


async def test_a_detached_task_s_failure_is_logged_while_it_is_still_held(caplog):
    await asyncio.wait([task := detach(fail())])
    assert [each.exc_info[1] for each in logged(caplog)] == [task.exception()]


async def test_a_shared_check_s_failure_is_logged_if_nobody_waits_for_it(caplog):
    SharedCheck(fail)().cancel()
    await asyncio.sleep(0)
    assert logged(caplog)
