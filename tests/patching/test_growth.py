"""Patches and the record of owners take work in proportion to their size."""

import asyncio

import pytest

from kubestage import schema
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionKind
from kubestage.managedfields import FieldManager, valid_entries
from kubestage.patch import strategic_merge_patch
from tests.harness.counting import assert_linear

CONFIG_MAP = GroupVersionKind("", "v1", "ConfigMap")
MANAGER = FieldManager(
    CONFIG_MAP, {"v1": schema.definitions()[schema.definition_name(CONFIG_MAP)]}.get
)


def entry(manager, operation, fields):
    usual = {"apiVersion": "v1", "fieldsType": "FieldsV1"}
    return usual | {"manager": manager, "operation": operation, "fieldsV1": fields}


def config_map(keys, value, operation=None):
    """With a manager for each key, if an operation is given."""
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "data": dict.fromkeys(keys, value)}
    entries = [entry(key, operation, {"f:data": {f"f:{key}": {}}}) for key in keys]
    return obj | {"metadata": {"uid": "a", "managedFields": entries} if operation else {}}


def keys(count, prefix="k"):
    return [f"{prefix}{number}" for number in range(count)]


@pytest.mark.parametrize("operation", ["Apply", "Update"])
def test_each_manager_is_not_compared_with_every_change(operation):
    def applying(n):
        live, applied = config_map(keys(n), "", operation), config_map(keys(n, "other"), "")
        return lambda: asyncio.run(MANAGER.apply(live, applied, "new", False))

    assert_linear(applying)


async def test_old_updaters_are_folded_into_one_and_lose_no_field():
    live, new = config_map(keys(50), "", "Update"), config_map([*keys(50), "new"], "")
    await MANAGER.update(live, new, "new")
    owned = {e["manager"]: e["fieldsV1"]["f:data"] for e in new["metadata"]["managedFields"]}
    assert (len(owned), len(owned["ancient-changes"])) == (10, 42)
    assert {step[2:] for fields in owned.values() for step in fields} == new["data"].keys()


async def test_a_thousand_conflicts_are_named_and_the_rest_counted():
    many = keys(1200, "k" * 2000)
    with pytest.raises(ApiError, match="1200 conflicts") as caught:
        await MANAGER.apply(config_map(many, "", "Apply"), config_map(many, "a"), "new", False)
    causes = caught.value.details["causes"]
    assert (len(causes), max(len(each["field"]) for each in causes)) == (1000, 1009)
    assert caught.value.message.endswith("and 200 more")


def test_entries_whose_key_is_nested_too_deeply_cannot_be_read():
    assert not valid_entries([entry("a", "Apply", {"v:" + "[" * 300 + "]" * 300: {}})])


def test_a_patch_may_name_one_item_32_times():
    def patched(times):
        pod = {"spec": {"containers": [{"name": "a", "env": []}]}}
        items = [{"name": "a", "env": [{"name": name}]} for name in keys(times)]
        patch = {"spec": {"containers": items}}
        return strategic_merge_patch(pod, patch, GroupVersionKind("", "v1", "Pod"))

    assert len(patched(32)["spec"]["containers"][0]["env"]) == 32
    with pytest.raises(ApiError, match="may have 32 items with one name"):
        patched(33)
