import pytest

from tests.access.asking import binding, role
from tests.admission.hooks import HookServer
from tests.harness.launch import start_kubestage
from tests.tracing.setting import ISSUER, SLOW_SECONDS

_NO_SAMPLE = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0"}


@pytest.fixture(scope="package")
def unsampled(tmp_path_factory):
    """It samples nothing, and has two registries. alice and strangers may force a trace."""
    flags = (
        "--scale=registry=2",
        f"--slow-request-threshold={SLOW_SECONDS}s",
        f"--oidc-issuer-url={ISSUER}/",
        "--oidc-client-id=cluster",
    )
    folder = tmp_path_factory.mktemp("unsampled")
    with start_kubestage(folder, *flags, env=_NO_SAMPLE, traced=True) as server:
        rule = {"verbs": ["get"], "nonResourceURLs": ["/debug/trace"]}
        server.create(role("tracer", rule, kind="ClusterRole"))
        subjects = ("Group/system:unauthenticated", "User/alice")
        server.create(binding("tracer", "ClusterRole/tracer", *subjects, kind="ClusterRoleBinding"))
        yield server


@pytest.fixture(scope="package")
def embedded(tmp_path_factory):
    """All in one process, with a sampler that is off."""
    folder, off = tmp_path_factory.mktemp("off"), {"OTEL_TRACES_SAMPLER": "ALWAYS_OFF"}
    with start_kubestage(folder, "--embedded", env=off, traced=True) as server:
        yield server


@pytest.fixture
def hooks(tmp_path):
    with HookServer(tmp_path) as server:
        yield server
