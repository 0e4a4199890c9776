import pytest

from tests.harness import start_pair


@pytest.fixture(scope="session")
def configured(tmp_path_factory):
    """Dual stack, few node ports, brief events, other APIs; and two registries."""
    apis = (
        "resource.k8s.io/v1beta1=true",
        "networking.k8s.io/v1beta1=true",
        "internal.apiserver.k8s.io/v1alpha1=true",
        "autoscaling/v1=false",
        "batch/v1=false",
    )
    with start_pair(
        tmp_path_factory.mktemp("configured"),
        "--service-cluster-ip-range=10.96.0.0/22,fd00:96::/112",
        "--service-node-port-range=31000-31063",
        "--kubernetes-service-node-port=31001",
        "--event-ttl=2s",
        f"--runtime-config={','.join(apis)}",
        kubestage_flags=["--scale", "registry=2"],
    ) as pair:
        yield pair
