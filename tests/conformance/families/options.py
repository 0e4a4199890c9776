"""Every verb's options, the forms that a reply can take, and the details of errors."""

from itertools import product

from tests.conformance.families import some
from tests.conformance.scenarios import played
from tests.crds.widgets import definition, installed, widget
from tests.harness import (
    NS,
    Apply,
    Create,
    Delete,
    DeleteCollection,
    Earlier,
    Get,
    List,
    Patch,
    Request,
    Update,
    config_map,
    manifest,
)
from tests.workloads.manifests import workload

_WRITE = {
    "dryRun": ("All", "all", "", "All,All"),
    "fieldManager": ("m", "", "x" * 129, "a\tb", "\u00e9"),
    "fieldValidation": ("Ignore", "Warn", "Strict", "strict", ""),
    "force": ("true", "false", "", "x"),
    "pretty": ("true", "x"),
    "timeout": ("1m", "x", "0"),
}
_READ = {
    "resourceVersion": ("0", "", "x", "-1"),
    "resourceVersionMatch": ("Exact", "NotOlderThan", "x"),
    "limit": ("1", "0", "-1", "x", "1.5"),
    "continue": ("x", "", "e30"),
    "labelSelector": (
        "a",
        "!a",
        "a=b",
        "a in (b,c)",
        "a notin ()",
        "a>1",
        "a>b",
        "=",
        "a=b=c",
        "a/b/c",
        "a,,b",
        "a=Not valid",
    ),
    "fieldSelector": (
        "metadata.name=a",
        "metadata.name!=a",
        "metadata.namespace=",
        "a=b",
        "a",
        "metadata.name==a,",
        "metadata.name=a\\",
    ),
    "timeoutSeconds": ("1", "x", "-1"),
    "sendInitialEvents": ("true", "false"),
    "allowWatchBookmarks": ("true",),
    "includeObject": ("None", "Metadata", "Object", "x"),
    "export": ("true",),
}
_DELETE = {
    "gracePeriodSeconds": (0, 5, -1, "x"),
    "propagationPolicy": ("Orphan", "Foreground", "Background", "x", ""),
    "orphanDependents": (True, False),
    "preconditions": ({"uid": "x"}, {"resourceVersion": "1"}, {}, {"uid": ""}),
    "ignoreStoreReadErrorWithClusterBreakingPotential": (True,),
}
_AS = ";as={};g=meta.k8s.io;v={}"
_ACCEPTS = (
    *(
        media + _AS.format(kind, version)
        for media in ("application/json", "application/yaml")
        for kind in ("Table", "PartialObjectMetadata", "PartialObjectMetadataList", "Other")
        for version in ("v1", "v1beta1", "v2")
    ),
    *(
        "application/yaml",
        "*/*",
        "application/*",
        "text/html",
        "text/html, */*;q=0.1",
        "application/json;pretty=1",
        "x",
    ),
)
_UNSTEADY = {"ignore": ("metadata.resourceVersion", "metadata.continue")}


def _choices(options):
    single = [{name: value} for name, values in options.items() for value in values]
    return single, [one | other for one, other in product(single, single) if min(one) < min(other)]


def _tried(options, random, size):
    single, pairs = _choices(options)
    return some(random, single, 3 * size) + some(random, pairs, size / 6)


def _verbs(obj, random, size):
    def named(name, **metadata):
        return obj | {"metadata": {"name": name, **metadata}}

    yield Create(named("a", labels={"a": "b"}), setup=True)
    yield Create(named("b", finalizers=["a.b/c"]), setup=True)
    for params in _tried(_WRITE, random, size):
        how = {"params": {"dryRun": "All"} | params, "note": obj["kind"]}
        odd = {"metadata": {"name": "a", "unknown": 1}}
        yield Create(named("new", unknown=1), **how)
        yield Update(named("a", unknown=1), **how)
        yield Patch(named("a"), odd, **how)
        yield Apply(named("a"), **how)
    for params in _tried(_READ, random, size):
        how = {"params": params, "note": obj["kind"]}
        yield List(obj, **how, **_UNSTEADY)
        yield List(obj, headers={"Accept": _ACCEPTS[0]}, **how, **_UNSTEADY)
        yield Get(named("a"), **how)
        yield DeleteCollection(
            obj, params=params | {"dryRun": "All"}, note=obj["kind"], **_UNSTEADY
        )
    for options in _tried(_DELETE, random, size):
        for name in ("a", "b", "none"):
            yield Delete(named(name), body=options | {"dryRun": ["All"]})
        plain = {key: value for key, value in options.items() if key != "preconditions"}
        yield Delete(
            named("a"),
            params=plain | options.get("preconditions", {}) | {"dryRun": "All"},
            note=obj["kind"],
        )
    for accept in some(random, _ACCEPTS, 3 * size):
        how = {"headers": {"Accept": accept}, "note": obj["kind"]}
        yield from (Get(named("a"), **how), Get(named("none"), **how), List(obj, **how))
        yield List(obj, params={"labelSelector": "none"}, **how)
        for step in (
            Create(named("new"), **how),
            Patch(named("a"), {}, **how),
            Delete(named("a"), **how),
            DeleteCollection(obj, **how),
        ):
            step.params = {"dryRun": "All"}
            yield step
    yield from _mistakes(named)


def _mistakes(named):
    how = {"params": {"dryRun": "All"}}
    revision = Earlier(-1, "metadata", "resourceVersion")
    for metadata in (
        {"uid": "other"},
        {"namespace": "other"},
        {"generation": 7},
        {"creationTimestamp": "2001-01-01T00:00:00Z"},
        {"deletionTimestamp": "2001-01-01T00:00:00Z"},
        {"deletionGracePeriodSeconds": 1},
        {"resourceVersion": "1"},
        {"name": "c"},
        {"finalizers": ["plain", "a.b"]},
    ):
        yield Get(named("a"), setup=True)
        yield Update(
            named("a"),
            body=named("a") | {"metadata": {"name": "a", "resourceVersion": revision} | metadata},
            note=metadata,
            exact=True,
            **how,
        )
        yield Patch(named("a"), {"metadata": metadata}, **how)
        yield Apply(
            named("a"),
            body=named("a") | {"metadata": {"name": "a"} | metadata},
            note=metadata,
            **how,
        )
        yield Create(
            named("new"),
            body=named("a") | {"metadata": {"name": "new"} | metadata},
            note=metadata,
            **how,
        )
    for step in (
        Create(named("a")),
        Update(named("none")),
        Patch(named("none"), {}),
        Get(named("none")),
        Delete(named("none")),
        Update(named("a")),
    ):
        step.exact, step.params = True, {"dryRun": "All"}
        yield step
    for fields in (
        {"kind": "Other"},
        {"kind": ""},
        {"apiVersion": "v9"},
        {"apiVersion": ""},
        {"apiVersion": "a/b/c"},
        {"metadata": None},
        {"kind": 1},
    ):
        yield Create(named("new"), body=named("new") | fields, note=fields, **how)
        yield Patch(named("a"), fields, **how)
    for key in ("kind", "apiVersion"):
        body = {
            name.upper() if name == key else name: value for name, value in named("new").items()
        }
        yield Create(named("new"), body=body, note=key.upper(), **how)
        yield Create(
            named("new"), body=named("new") | {key.upper(): "Other"}, note=f"both {key}", **how
        )
    yield Delete(named("b"), setup=True)
    yield Patch(named("b"), {"metadata": {"finalizers": ["a.b/c", "a.b/d"]}}, exact=True)
    yield Create(named("b"), exact=True)
    yield Patch(named("b"), {"metadata": {"finalizers": None}})


def _paths():
    here = f"/api/v1/namespaces/{NS}"
    yield Create(config_map("a"), setup=True)
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        for path in (
            f"{here}/configmaps/a/status",
            f"{here}/configmaps/a/b/c",
            f"{here}/nodes",
            f"{here}/none",
            "/api/v1/configmaps/a",
            "/api/v2",
            "/apis/none/v1",
            "/apis/apps/v9",
            f"{here}/configmaps/a%2Fb",
            f"{here}/configmaps/%25",
            "/api/v1/namespaces/none/configmaps/a",
            f"{here}/bindings",
            f"{here}/pods/none/eviction",
        ):
            body = config_map("a") if method[0] == "P" else None
            yield Request(
                method,
                path,
                body,
                content_type="application/merge-patch+json"
                if method == "PATCH"
                else "application/json",
                params={"dryRun": "All"},
            )


def scenarios(random, size):
    for obj in (
        config_map("a"),
        workload("Deployment"),
        manifest("coordination.k8s.io/v1", "Lease", "a"),
    ):
        yield played(obj["kind"], _verbs(obj, random, size))
    yield played("Widget", [*installed(definition()), *_verbs(widget(), random, size)])
    yield played("paths", _paths())
