"""The stand-in for a node's image. It also holds every program that its pods run."""

from dataclasses import replace

from tests.compose import stand_ins
from tests.compose.project import ROOT
from tools.interpreter import image_version
from tools.programs.sources import Conda

_NODE = Conda("kubernetes-node", "==1.34.3")
_TOOLS = ("sed", "grep", "mount", "util-linux", "iproute2", "iptables", "nftables", "busybox")
_RUNTIME = "#!/bin/sh\nPYTHONPATH=/harness exec python -m tests.cluster.runtime\n"
_IPTABLES = {
    f"/usr/sbin/{family}{suffix}": "xtables-nft-multi"
    for family in ("iptables", "ip6tables")
    for suffix in ("", "-save", "-restore")
}


def node_base():
    """The Dockerfile adds kubestage to it."""
    python = stand_ins.python(image_version(ROOT), ROOT / "requirements.lock")
    others = stand_ins.third_parties()
    programs = {
        "/usr/bin/kubelet": _NODE.install("kubelet"),
        "/usr/bin/kubectl": stand_ins.fetched("kubectl"),
        "/usr/local/bin/kube-proxy": _NODE.install("kube-proxy"),
        "/usr/local/bin/coredns": Conda("coredns", ">=1.8").install("coredns"),
        "/usr/local/bin/jaeger-all-in-one": stand_ins.fetched("jaeger-all-in-one"),
    }
    for name in ("ETCD_IMAGE", "NATS_IMAGE", "CONTROLLER_MANAGER_IMAGE", "SCHEDULER_IMAGE"):
        programs |= others[name].copied
    return replace(
        python,
        packages=(*python.packages, *_TOOLS, "containernetworking-plugins"),
        copied=python.copied | programs,
        written=python.written | {"/usr/bin/containerd": _RUNTIME},
        linked={"/opt/cni/bin": "/usr/lib/cni", **_IPTABLES},
    )
