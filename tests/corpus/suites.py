"""Plays test suites for definitions, in the form that openshift/api gives them.

A suite's own expectations are not used: the reference says what is right.
"""

from kubestage.api.errors import ApiError
from kubestage.api.objects import clone
from kubestage.codec import load_yaml
from kubestage.patch import json_patch
from tests.conformance.scenarios import played
from tests.crds.widgets import installed
from tests.harness import NS, Create, Delete, Get, Patch

_MARKER = {"corpusMarker": {"type": "boolean", "default": True}}


def suite_scenarios(project, reference):
    definitions = {}
    for file, obj in project.objects:
        if obj["kind"] == "CustomResourceDefinition":
            definitions.setdefault(obj["metadata"]["name"], {})[file.name] = obj
    for file, suite in project.suites:
        if not (candidates := definitions.get(suite["crdName"])):
            project.unread.append(f"{file}: there is no definition of {suite['crdName']}")
            continue
        # Of several, the one in a file of the suite's name is for the suite's feature gates.
        crd = _in_own_group(candidates.get(file.name) or [*candidates.values()][-1])
        name = f"{suite['crdName']} {file.stem}"
        trial = [Create(crd, params={"dryRun": "All"}, exact=True, note="its definition")]
        yield played(name, trial)
        if reference.play(trial)[0]["code"] == 201:
            yield from (played(name, steps) for steps in _runs(crd, suite, project))


def _runs(crd, suite, project):
    plain = []
    for test in (test for listed in (suite.get("tests") or {}).values() for test in listed or ()):
        try:
            if patches := test.get("initialCRDPatches"):
                yield _from_older(crd, json_patch(clone(crd), patches), test)
            else:
                plain += [*_begin(crd, test), *_change(crd, test)]
        except ApiError as error:
            project.unread.append(f"{suite['crdName']}: {test['name']}: {error.message}")
    yield [*installed(crd), *plain]


def _in_own_group(crd):
    """So that suites can run side by side."""
    crd = clone(crd)
    spec = crd["spec"]
    spec["group"] = f"{NS}.example.com"
    spec["versions"].sort(key=lambda version: not version["served"])
    return crd | {"metadata": {"name": f"{spec['names']['plural']}.{spec['group']}"}}


def _object(crd, text):
    obj = load_yaml(text)[0]
    version = str(obj.get("apiVersion")).rpartition("/")[2]
    served = [each["name"] for each in crd["spec"]["versions"] if each["served"]]
    return obj | {
        "apiVersion": f"{crd['spec']['group']}/{version if version in served else served[0]}",
        "kind": crd["spec"]["names"]["kind"],
        "metadata": {"name": "cluster"} | (obj.get("metadata") or {}) | {"namespace": NS},
    }


def _written(obj, fields, test, **how):
    patch = [{"op": "add", "path": f"/{key}", "value": obj[key]} for key in fields]
    return Patch(obj, patch, "json", note=test["name"], exact=True, **how)


def _begin(crd, test):
    obj = _object(crd, test["initial"])
    yield Create(obj, note=test["name"], exact=True)
    if "status" in obj:
        yield _written(obj, ["status"], test, subresource="status")


def _change(crd, test):
    initial = _object(crd, test["initial"])
    if "updated" in test:
        obj = _object(crd, test["updated"]) | {"metadata": initial["metadata"]}
        apart = {name for each in crd["spec"]["versions"] for name in each.get("subresources", ())}
        yield _written(obj, sorted(obj.keys() - {"apiVersion", "kind", "metadata", *apart}), test)
        if "status" in obj:
            yield _written(obj, ["status"], test, subresource="status")
    yield Delete(initial, note=test["name"])


def _from_older(crd, older, test):
    """The object is made under an older schema, and changed under the present one."""
    marked, obj = clone(crd), _object(crd, test["initial"])
    for version in marked["spec"]["versions"]:
        version["schema"]["openAPIV3Schema"]["properties"] |= _MARKER

    def is_present(reply):
        return reply.code != 200 or _MARKER.keys() <= reply.body.keys()

    return [
        *installed(older),
        *_begin(crd, test),
        Patch(older, {"spec": marked["spec"]}, setup=True),
        Get(obj, until=is_present, note=test["name"]),
        *_change(crd, test),
    ]
