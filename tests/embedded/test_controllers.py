"""The built-in controllers."""

import pytest

from kubestage.testing import ApiError
from tests.embedded.objects import WIDGETS, pod, widget
from tests.harness import config_map, manifest

HOLD = {"finalizers": ["example.com/hold"]}
RELEASE = {"metadata": {"finalizers": None}}


def owned(name, *owners, blocking=False, **metadata):
    references = [
        {key: owner[key] for key in ("apiVersion", "kind")}
        | {key: owner["metadata"][key] for key in ("name", "uid")}
        | {"blockOwnerDeletion": blocking}
        for owner in owners
    ]
    return config_map(name, metadata={"ownerReferences": references, **metadata})


def metadata_of(kube, obj):
    return (kube.find(kube.path(obj)) or {}).get("metadata")


def gone(kube, *objects):
    return kube.wait(lambda: not any(metadata_of(kube, obj) for obj in objects))


def delete(kube, obj, policy="Background"):
    kube.request("DELETE", kube.path(obj), {"propagationPolicy": policy})


def test_a_namespace_keeps_a_default_service_account(kube, kube_namespace):
    path = f"/api/v1/namespaces/{kube_namespace}/serviceaccounts/default"
    first = kube.request("DELETE", path)
    assert kube.wait(lambda: kube.find(path))["metadata"]["uid"] != first["metadata"]["uid"]


def test_a_namespace_goes_once_all_that_is_in_it_has(kube, kube_namespace):
    kube.apply(WIDGETS)
    contents = [kube.apply(obj, kube_namespace) for obj in (pod("a"), widget("a"), claim("a"))]
    held = kube.apply(config_map("held", metadata=HOLD), kube_namespace)
    elsewhere = kube.apply(widget("a"))
    namespace = kube.request("DELETE", f"/api/v1/namespaces/{kube_namespace}")
    gone(kube, *contents)
    assert metadata_of(kube, namespace)
    kube.request("PATCH", kube.path(held), RELEASE)
    gone(kube, namespace)
    assert metadata_of(kube, elsewhere)


def test_dependents_go_with_their_last_owner(kube):
    kube.apply(WIDGETS)
    one, other = kube.apply(widget("one")), kube.apply(config_map("other"))
    stranger = manifest("unknown.example.com/v1", "Thing", "a", metadata={"uid": "1"})
    kept = kube.apply(owned("kept", stranger))
    child = kube.apply(owned("child", one))
    grandchild = kube.apply(owned("grandchild", child))
    shared = kube.apply(owned("shared", one, other))
    earlier = config_map("other", metadata={"uid": "an-earlier-one"})
    gone(kube, kube.apply(owned("late", earlier)))

    delete(kube, one)
    gone(kube, child, grandchild)
    kube.wait(lambda: len(metadata_of(kube, shared)["ownerReferences"]) == 1)
    delete(kube, other)
    gone(kube, shared)
    assert metadata_of(kube, kept)


def test_dependents_go_with_their_owner_s_definition(kube):
    kube.apply(WIDGETS)
    child = kube.apply(owned("child", kube.apply(widget("a"))))
    delete(kube, WIDGETS)
    gone(kube, child, WIDGETS)


def test_an_orphan_stays(kube):
    owner = kube.apply(config_map("owner"))
    child = kube.apply(owned("child", owner))
    delete(kube, owner, "Orphan")
    gone(kube, owner)
    assert "ownerReferences" not in metadata_of(kube, child)


def test_a_foreground_deletion_waits_for_what_blocks_it(kube):
    owner = kube.apply(config_map("owner"))
    child = kube.apply(owned("child", owner, blocking=True))
    held = kube.apply(owned("held", child, blocking=True, **HOLD))
    kube.apply(owned("not-blocking", owner, **HOLD))
    delete(kube, owner, "Foreground")
    kube.wait(lambda: "deletionTimestamp" in metadata_of(kube, held))
    assert metadata_of(kube, owner) and metadata_of(kube, child)
    kube.request("PATCH", kube.path(held), RELEASE)
    gone(kube, owner, child, held)


def test_a_foreground_deletion_gets_through_a_cycle(kube):
    other = kube.apply(owned("other", kube.apply(config_map("one")), blocking=True))
    one = kube.apply(owned("one", other, blocking=True))
    delete(kube, one, "Foreground")
    gone(kube, one, other)


def test_a_labelled_role_reaches_admin_by_way_of_view(kube):
    rule = {"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["get"]}
    labels = {"labels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}
    version = "rbac.authorization.k8s.io/v1"
    role = kube.apply(manifest(version, "ClusterRole", "widgets", metadata=labels, rules=[rule]))
    admin = f"/apis/{version}/clusterroles/admin"
    kube.wait(lambda: rule in kube.find(admin)["rules"])
    delete(kube, role)
    kube.wait(lambda: rule not in kube.find(admin)["rules"])


def test_a_quota_is_counted_enforced_and_given_back(kube):
    kube.apply(WIDGETS)
    first = kube.apply(pod("first", cpu="600m"))
    hard = {"requests.cpu": "1", "count/widgets.example.com": "1"}
    path = kube.path(kube.apply(manifest("v1", "ResourceQuota", "quota", spec={"hard": hard})))

    def uses(cpu):
        used = {"requests.cpu": cpu, "count/widgets.example.com": "0"}
        kube.wait(lambda: kube.find(path)["status"] == {"hard": hard, "used": used})

    uses("600m")
    with pytest.raises(ApiError, match="exceeded quota"):
        kube.apply(pod("second", cpu="600m"))
    delete(kube, first)
    uses("0")
    kube.apply(pod("second", cpu="600m"))


def claim(name, **spec):
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("v1", "PersistentVolumeClaim", name, spec=size | spec)


def volume(name, **spec):
    size = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}
    source = {"csi": {"driver": "disk.example.com", "volumeHandle": name}}
    return manifest("v1", "PersistentVolume", name, spec=size | source | spec)


def attributes_class(name):
    settings = {"driverName": "disk.example.com", "parameters": {"speed": "fast"}}
    return manifest("storage.k8s.io/v1", "VolumeAttributesClass", name, **settings)


def assert_only_the_unused_goes(kube, used, unused):
    # Deletions are settled in order, so by the time the second goes the first has been judged.
    delete(kube, used)
    delete(kube, unused)
    gone(kube, unused)
    assert "deletionTimestamp" in metadata_of(kube, used)


def test_a_claim_stays_while_a_scheduled_pod_mounts_it(kube):
    def mounting(name, **spec):
        user, source = pod(name), {"persistentVolumeClaim": {"claimName": name}}
        user["spec"] |= {"volumes": [{"name": "data", **source}], **spec}
        return kube.apply(user)

    used, unused = kube.apply(claim("used")), kube.apply(claim("unscheduled"))
    user = mounting("used", nodeName="node")
    mounting("unscheduled")
    assert_only_the_unused_goes(kube, used, unused)
    kube.request("DELETE", kube.path(user), {"gracePeriodSeconds": 0})
    gone(kube, used)


def test_a_volume_stays_while_it_is_bound(kube):
    used, unused = kube.apply(volume("used")), kube.apply(volume("unused"))
    status = f"{kube.path(used)}/status"
    kube.request("PATCH", status, {"status": {"phase": "Bound"}})
    assert_only_the_unused_goes(kube, used, unused)
    kube.request("PATCH", status, {"status": {"phase": "Released"}})
    gone(kube, used)


@pytest.mark.parametrize("make", [claim, volume])
def test_an_attributes_class_stays_while_it_is_named(kube, make):
    used, unused = kube.apply(attributes_class("used")), kube.apply(attributes_class("unused"))
    user = kube.apply(make("user", volumeAttributesClassName="used"))
    assert_only_the_unused_goes(kube, used, unused)
    delete(kube, user)
    gone(kube, user, used)
