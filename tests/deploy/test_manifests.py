"""deploy/k8s: applied strictly to the reference, and with each pod run as a process."""

import base64
import importlib
import pkgutil
import re
import shutil
import subprocess
from collections import defaultdict
from functools import partial

import pytest
import yaml

from kubestage import STAGES, contracts
from kubestage.api.quantity import parse_quantity
from kubestage.local.processes import answers_ok
from kubestage.rpc.methods import Method
from tests.deploy import checks
from tests.deploy.sandbox import ROOT, Container, sandbox
from tests.harness import Server, program

WORKLOADS = ("Deployment", "StatefulSet")


@pytest.fixture(scope="module")
def objects():
    built = subprocess.check_output([program("kustomize"), "build", ROOT / "deploy/k8s"])
    return list(yaml.safe_load_all(built))


def of_kind(objects, *kinds):
    return {obj["metadata"]["name"]: obj for obj in objects if obj["kind"] in kinds}


def make_secrets(image, directory, *flags):
    command = [image / "kubestage", "certs", f"--dir={directory}", "--secrets=kubestage", *flags]
    return subprocess.check_output(command, text=True)


def test_the_reference_takes_them_at_the_restricted_level(objects, image, reference, tmp_path):
    apply = ("apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f", "-")
    everything = yaml.safe_dump_all(objects) + "---\n" + make_secrets(image, tmp_path)
    applied = reference.kubectl(*apply, input=everything).stdout
    assert applied.count("serverside-applied") == len(objects) + len(STAGES) + 4

    # The same check would refuse a pod that breaks the level.
    lax = yaml.safe_dump(of_kind(objects, "Deployment")["jaeger"]).replace("- ALL", "- CHOWN")
    assert "restricted" in reference.kubectl(*apply, input=lax, check=False).stderr


def test_each_stage_scales_by_itself(objects):
    for stage in STAGES:
        name, labels = f"stage-{stage}", {"app": stage, "tier": "stage"}
        spec = {obj["kind"]: obj["spec"] for obj in objects if obj["metadata"]["name"] == name}
        assert spec["Deployment"]["template"]["metadata"]["labels"] == labels
        assert (spec["Service"]["clusterIP"], spec["Service"]["selector"]) == ("None", labels)
        assert spec["PodDisruptionBudget"]["selector"]["matchLabels"] == labels
        assert spec["HorizontalPodAutoscaler"]["scaleTargetRef"]["name"] == name


def test_only_the_gateway_advertises_its_pod(objects):
    deployments = of_kind(objects, "Deployment").items()
    assert [name for name, obj in deployments if "ADVERTISE" in str(obj)] == ["stage-gateway"]


def test_one_saturated_gateway_beside_an_idle_one_is_scaled_out(objects):
    (metric,) = of_kind(objects, "HorizontalPodAutoscaler")["stage-gateway"]["spec"]["metrics"]
    target, tolerance = parse_quantity(metric["resource"]["target"]["averageValue"]), 1.1
    assert target * tolerance < (0.95 + 0) / 2


def test_the_small_overlay_builds_with_every_component(tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path, dirs_exist_ok=True)
    overlay = tmp_path / "k8s-small/kustomization.yaml"
    overlay.write_text(re.sub(r"(?m)^# (components|  -)", r"\1", overlay.read_text()))
    built = subprocess.check_output([program("kustomize"), "build", overlay.parent], text=True)
    assert all(each in built for each in ("AUDIT_POLICY", "ENCRYPTION_PROVIDER", "kind: CronJob"))


def test_nodes_are_restricted(objects):
    pod = of_kind(objects, "Deployment")["stage-admission"]["spec"]["template"]["spec"]
    assert "--enable-admission-plugins=NodeRestriction" in pod["containers"][0]["args"]


def call_graph():
    """Each stage's callers, by the contracts that the stages enforce."""
    callers = defaultdict(set)
    for module in pkgutil.iter_modules(contracts.__path__, f"{contracts.__name__}."):
        for method in vars(importlib.import_module(module.name)).values():
            if isinstance(method, Method):
                callers[method.stage].update(set(method.callers) & set(STAGES))
    assert callers.keys() == set(STAGES) - {"gateway"}
    return callers


def test_network_policies_match_the_call_graph(objects):
    policies = of_kind(objects, "NetworkPolicy")
    for stage, callers in call_graph().items():
        (rule,) = policies[stage]["spec"]["ingress"]
        assert set(rule["from"][0]["podSelector"]["matchExpressions"][0]["values"]) == callers


def pods(objects):
    """(host name, pod name, spec) of a StatefulSet's every pod, and one of each Deployment."""
    for name, workload in of_kind(objects, *WORKLOADS).items():
        spec = workload["spec"]
        if workload["kind"] == "Deployment":
            yield name, name, spec["template"]["spec"]
        else:
            for pod in (f"{name}-{n}" for n in range(spec["replicas"])):
                yield f"{pod}.{spec['serviceName']}", pod, spec["template"]["spec"]


def as_container(host, pod, spec, objects, directory):
    (main,) = spec["containers"]
    environment, fields = {}, {"metadata.name": pod, "status.podIP": "127.0.0.1"}

    def expand(text):
        return re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], text)

    for variable in main.get("env", ()):
        source = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        environment[variable["name"]] = fields[source] if source else expand(variable["value"])
    command = [*main.get("command", ["kubestage"]), *main.get("args", ())]
    container = Container(host, list(map(expand, command)), environment)
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    for mount in main["volumeMounts"]:
        volume, point = volumes.get(mount["name"], {}), mount["mountPath"]
        if "configMap" in volume:
            data = of_kind(objects, "ConfigMap")[volume["configMap"]["name"]]["data"]
            container.files |= {f"{point}/{name}": text for name, text in data.items()}
            continue
        folder = container.mounts[point] = directory / "volumes" / pod / mount["name"]
        folder.mkdir(parents=True)
        if "secret" in volume:
            data = of_kind(objects, "Secret")[volume["secret"]["secretName"]]["data"]
            for name, content in data.items():
                (folder / name).write_bytes(base64.b64decode(content))
    return container


def readiness_url(box, host, spec):
    (main,) = spec["containers"]
    probe = main["readinessProbe"]["httpGet"]
    ports = {port["name"]: port["containerPort"] for port in main.get("ports", ())}
    return f"http://{box.addresses[host]}:{ports.get(probe['port'], probe['port'])}{probe['path']}"


@pytest.mark.long
def test_their_pods_make_a_working_system(objects, image, tmp_path):
    with sandbox(tmp_path, image, [host for host, _, _ in pods(objects)]) as box:
        url, keys = f"https://{box.addresses['stage-gateway']}:6443", tmp_path / "keys"
        flags = [f"--server={url}", f"--host={box.addresses['stage-gateway']}"]
        flags += [f"--{h[:4]}-host={at}" for h, at in box.addresses.items() if "." in h]
        objects = [*objects, *yaml.safe_load_all(make_secrets(image, keys, *flags))]
        running = [each for each in pods(objects) if each[0].startswith(("stage", "etcd", "nats"))]
        for host, pod, spec in running:
            box.start(as_container(host, pod, spec, objects, tmp_path))
        for host, _, spec in running:
            box.wait(host, partial(answers_ok, readiness_url(box, host, spec)))

        server = Server("manifests", keys, url)
        checks.assert_kubectl_works(server)
        admin = (keys / "admin/client.crt", keys / "admin/client.key")
        checks.assert_a_write_is_traced_and_watched(server, admin, box.collector)
        box.wait("nats-0.nats", lambda: checks.nats_peers(box.addresses["nats-0.nats"]) == 2)
