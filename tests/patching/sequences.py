"""Seeded sequences of writes to one object, from several managers."""

from functools import partial
from random import Random

from tests.harness import Apply, Create, Edit, Patch, manifest

MANAGERS = ("one", "two", "three")
GROUP = "patching.example.com"


def _keyed(items, *keys):
    return {
        "type": "array",
        "items": {"type": "object", "required": list(keys[:1]), "properties": items},
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": list(keys),
    }


_TEXT, _INT = {"type": "string"}, {"type": "integer"}
_TEXTS = {"type": "object", "additionalProperties": _TEXT}
_FREE = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_SPEC = {
    # The reference loses track of a Scale whose object has no replicas.
    "replicas": _INT | {"default": 1},
    "tags": {"type": "array", "items": _TEXT, "x-kubernetes-list-type": "set"},
    "steps": {"type": "array", "items": _TEXT},
    "rules": _keyed({"id": _INT, "zone": _TEXT | {"default": "a"}, "note": _TEXT}, "id", "zone"),
    "granular": _TEXTS,
    "whole": _TEXTS | {"x-kubernetes-map-type": "atomic"},
    "free": _FREE,
}
_ROOT = {"spec": {"type": "object", "default": {}, "properties": _SPEC}, "status": _FREE}
_SUBRESOURCES = {
    "status": {},
    "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"},
}
WIDGETS = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    f"widgets.{GROUP}",
    spec={
        "group": GROUP,
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {
                "name": name,
                "served": True,
                "storage": name == "v1",
                "subresources": _SUBRESOURCES,
                "schema": {"openAPIV3Schema": {"type": "object", "properties": _ROOT}},
            }
            for name in ("v1", "v2")
        ],
    },
)


class Writer:
    """Makes objects whose parts come from small pools, so that managers often collide."""

    def __init__(self, seed):
        self.random = Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def some(self, *choices):
        return self.random.sample(choices, self.random.randint(1, len(choices)))

    def part_of(self, **fields):
        return {name: value for name, value in fields.items() if self.random.random() < 0.5}

    def words(self):
        return {key: self.pick("x", "y") for key in self.some("a", "b", "c")}

    def metadata(self):
        finalizers = self.some("example.com/a", "example.com/b", "example.com/c")
        return self.part_of(labels=self.words(), annotations=self.words(), finalizers=finalizers)

    def container(self, name):
        env = [{"name": key, "value": self.pick("1", "2")} for key in self.some("A", "B", "C", "D")]
        ports = [
            {"containerPort": port} | self.part_of(protocol=self.pick("TCP", "UDP"))
            for port in self.some(80, 443)
        ]
        return {"name": name, "image": self.pick("app:1", "app:1", "app:2")} | self.part_of(
            env=env,
            ports=ports,
            args=self.some("-a", "-b"),
            resources=self.pick({}, {"limits": {"cpu": self.pick("1", "2")}}),
        )

    def deployment(self):
        pod = {"containers": [self.container(name) for name in self.some("web", "log", "db")]}
        pod |= self.part_of(
            nodeSelector=self.words(),
            volumes=[{"name": name, "emptyDir": {}} for name in self.some("v1", "v2")],
            securityContext=self.part_of(runAsUser=self.pick(1, 2), fsGroup=3),
        )
        labels = {"app": "web"}
        spec = {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        } | self.part_of(replicas=self.pick(1, 2, 3), minReadySeconds=self.pick(0, 5))
        return manifest("apps/v1", "Deployment", "a", metadata=self.metadata(), spec=spec)

    def autoscaler(self):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.pick("a", "b")}
        spec = {"scaleTargetRef": target, "maxReplicas": self.pick(5, 6)}
        spec |= self.part_of(minReplicas=self.pick(1, 2))
        percent, version = self.pick(50, 60), self.pick("v1", "v2")
        if version == "v1":
            spec |= self.part_of(targetCPUUtilizationPercentage=percent)
        else:
            cpu = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}
            spec |= self.part_of(metrics=[{"type": "Resource", "resource": cpu}])
        kind = "HorizontalPodAutoscaler"
        return manifest(f"autoscaling/{version}", kind, "a", metadata=self.metadata(), spec=spec)

    def anything(self, depth=2):
        nested = {key: self.anything(depth - 1) for key in self.some("p", "q")} if depth else {}
        return self.pick("x", 2, [1], [1, 2], nested, nested)

    def widget(self):
        rules = [
            {"id": number} | self.part_of(zone=self.pick("a", "b"), note=self.pick("<x>", "y"))
            for number in self.some(1, 2, 3)
        ]
        spec = {"replicas": self.pick(1, 2)} | self.part_of(
            tags=self.some("r", "g", "b&w"),
            steps=self.some("s", "t"),
            rules=rules,
            granular=self.words(),
            whole=self.words(),
            free={"k": self.anything()},
        )
        version = f"{GROUP}/{self.pick('v1', 'v2')}"
        return manifest(version, "Widget", "a", metadata=self.metadata(), spec=spec)

    def status(self):
        conditions = [
            {"type": name, "status": self.pick("True", "False")} for name in self.some("A", "B")
        ]
        return {"replicas": self.pick(1, 2)} | self.part_of(conditions=conditions)

    def strategic_patches(self):
        """One adds a container. The next deletes, adds and reorders, as client-side apply does."""
        names = self.some("A", "B", "C", "D", "E")
        env = [{"name": name, "value": "3"} for name in names if self.random.random() < 0.5]
        env += [{"name": n, "$patch": "delete"} for n in self.some("A", "B", "C") if n not in names]
        order = self.part_of(**{"$setElementOrder/env": [{"name": name} for name in names]})
        container = {"name": self.pick("web", "log"), "image": "app:3"}
        changes = ({"env": [{"name": "F", "value": "4"}]}, {"env": env} | order)
        return [{"spec": {"template": {"spec": {"containers": [container | c]}}}} for c in changes]

    def step(self, make):
        obj, manager = make(), self.pick(*MANAGERS)
        named = {"params": {"fieldManager": manager}}
        force = self.random.random() < 0.4
        bare = manifest(obj["apiVersion"], obj["kind"], "a")
        choices = [[Apply(obj, manager, force)]] * 5 + [
            [Apply(bare | {"metadata": {"name": "a"} | self.metadata()}, manager, force)],
            [Edit(obj, partial(_replace_spec, obj["spec"]), **named)],
            [Patch(obj, {"metadata": {"labels": {"a": None, "d": self.pick("x", "y")}}}, **named)],
            [Patch(obj, [{"op": "remove", "path": "/metadata/finalizers/0"}], "json", **named)],
        ]
        scale = manifest("autoscaling/v1", "Scale", "a", spec={"replicas": self.pick(1, 2, 4)})
        if obj["kind"] != "HorizontalPodAutoscaler":
            choices += [
                [Apply(bare | {"status": self.status()}, manager, force, subresource="status")],
                [Patch(obj, {"spec": scale["spec"]}, subresource="scale", **named)],
            ]
        if obj["kind"] == "Deployment":
            choices += [[Patch(obj, p, "strategic", **named) for p in self.strategic_patches()]] * 2
            # The reference fails some applies to a custom resource's scale with a 500.
            choices += [[Apply(obj, manager, force, subresource="scale", body=scale)]]
            choices += [[Edit(obj, _repeat_a_variable, **named)]]
        return self.pick(*choices)


def _replace_spec(spec, live):
    live["spec"] = spec


def _repeat_a_variable(live):
    container = live["spec"]["template"]["spec"]["containers"][0]
    container["env"] = [*container.get("env", ()), {"name": "A", "value": "again"}]


def sequence(kind, seed, length=12):
    writer = Writer(f"{kind}-{seed}")
    make = getattr(writer, kind)
    first = writer.pick(Create(make(), params={"fieldManager": "one"}), Apply(make(), "one"))
    return [first, *(step for _ in range(length) for step in writer.step(make))]
