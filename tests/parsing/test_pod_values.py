"""Values that the API judges and a kubelet or a controller then acts on."""

import pytest

from tests.harness import manifest
from tests.parsing.comparing import assert_alike, generated, spliced


def pod(container=None, **spec):
    containers = [{"name": "a", "image": "a"} | (container or {})]
    return manifest("v1", "Pod", "a", spec={"containers": containers} | spec)


def quantity(source):
    number = spliced(source, ["0", "1", "9", "000", "1024", ".", "9" * 18], 3, 1)
    suffixes = ["", "", "m", "n", "k", "K", "Ki", "Gi", "Ei", "e3", "E-2", "e+0", "e", "i"]
    edges = ["", "", "", "", "", "", " ", "+", "-", "\n", "_", "\u0661", "\x1c"]
    text = source.choice(edges) + number + source.choice(suffixes) + source.choice(edges[:7])
    return pod(volumes=[{"name": "a", "emptyDir": {"sizeLimit": text}}])


def image(source):
    pieces = ["a", "a", "B", "/", "/", ".", "-", "_", ":", ":80", "localhost", "[::1]", "f" * 64]
    endings = ["", "", ":latest", ":Latest", f"@sha256:{'a' * 64}", ":latest@sha256:a", "\n"]
    return pod({"image": spliced(source, pieces, 4, 1) + source.choice(endings)})


def file_path(source):
    path = spliced(source, ["a", "/", ".", "..", "\\", "%2e", " "], 4, 1)
    return source.choice(
        [
            pod(volumes=[{"name": "a", "hostPath": {"path": path}}]),
            pod(
                volumes=[
                    {
                        "name": "a",
                        "secret": {"secretName": "a", "items": [{"key": "a", "path": path}]},
                    }
                ]
            ),
            pod(
                {"volumeMounts": [{"name": "a", "mountPath": "/a", "subPath": path}]},
                volumes=[{"name": "a", "emptyDir": {}}],
            ),
            pod(
                securityContext={"seccompProfile": {"type": "Localhost", "localhostProfile": path}}
            ),
        ]
    )


def name(source):
    text = spliced(source, ["a", "a", "0", "-", ".", "/", "_", "A", "\n", "\u212a", "\u0661"], 3, 1)
    return source.choice(
        [
            pod(hostname=text),
            pod(serviceAccountName=text),
            pod(nodeName=text),
            pod(nodeSelector={text: text}),
            pod(securityContext={"sysctls": [{"name": text, "value": "1"}]}),
            pod() | {"metadata": {"name": text}},
            pod() | {"metadata": {"name": "a", "annotations": {text: ""}}},
        ]
    )


def address(source):
    numbers = ["1", "1", "1", "0", "127", "0127", "0177", "00", "0x7f", "256", "\u0661", "1 "]
    dotted = ".".join(source.choices(numbers, k=source.choice([4, 4, 4, 4, 3, 1])))
    prefixes = ["", "", "", "::ffff:", "::", "0::0ffff:", "00000::"]
    six = spliced(source, ["::", ":", "1", "fe80", "ff02", "00001", "%a"], 4, 1)
    text = source.choice([source.choice(prefixes) + dotted] * 3 + [six])
    subsets = [{"addresses": [{"ip": text}], "ports": [{"port": 80}]}]
    policy = {"ingress": [{"from": [{"ipBlock": {"cidr": f"{text}/{source.choice(numbers)}"}}]}]}
    return source.choice(
        [
            manifest("v1", "Endpoints", "a", subsets=subsets),
            manifest("networking.k8s.io/v1", "NetworkPolicy", "a", spec=policy),
        ]
    )


def schedule(source):
    odd = spliced(
        source, ["*", "?", "1", "0", "60", "-", "/", ",", "+", "jan", "\u0661", "_"], 3, 1
    )
    fields = ["*"] * 5
    fields[source.randrange(5)] = odd
    text = source.choice([" ", " ", " ", "\t", "\xa0", "\x1c"]).join(fields)
    text = source.choice([text] * 5 + [f"TZ=UTC {text}", f"@every {odd}h", " @daily"])
    template = {"spec": {"template": {"spec": pod(restartPolicy="Never")["spec"]}}}
    return manifest("batch/v1", "CronJob", "a", spec={"schedule": text, "jobTemplate": template})


@pytest.mark.parametrize("make", [quantity, image, file_path, name, address, schedule])
def test_generated_values_are_stored_alike_or_refused(both, namespace, make):
    def stored(server, obj):
        path = server.path(obj, namespace, named=False)
        reply = server.request("POST", f"{path}?dryRun=All", obj)
        return reply.body.get("spec") or reply.body["subsets"] if reply.code == 201 else "refused"

    assert_alike(both, generated(make, 80), stored)
