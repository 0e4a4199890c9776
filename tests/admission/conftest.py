"""Two pairs of servers: `usual` has the default plugins, and `strict` the optional ones too."""

import json
from pathlib import Path

import pytest

from tests.admission.hooks import HookServer
from tests.harness import start_pair

HERE = Path(__file__).parent
OPTIONAL = (
    "AlwaysAdmit,NamespaceAutoProvision,NamespaceExists,LimitPodHardAntiAffinityTopology,"
    "NodeRestriction,AlwaysPullImages,ImagePolicyWebhook,PodNodeSelector,PodTolerationRestriction,"
    "EventRateLimit,ExtendedResourceToleration,OwnerReferencesPermissionEnforcement,"
    "DenyServiceExternalIPs,PodTopologyLabels"
)


@pytest.fixture(scope="package")
def hooks(tmp_path_factory):
    with HookServer(tmp_path_factory.mktemp("hooks")) as server:
        yield server


def _configuration(directory, **plugins):
    listed = [{"name": name, "configuration": settings} for name, settings in plugins.items()]
    typed = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration"}
    path = directory / "admission.json"
    path.write_text(json.dumps(typed | {"plugins": listed}))
    return f"--admission-control-config-file={path}"


@pytest.fixture(scope="package")
def usual(tmp_path_factory, hooks):
    directory = tmp_path_factory.mktemp("usual")
    credentials = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "WebhookAdmissionConfiguration",
        "kubeConfigFile": str(hooks.credentials),
    }
    files = (HERE / "python_plugins.py", HERE.parent.parent / "examples/admission_plugin.py")
    with start_pair(
        directory,
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true,certificates.k8s.io/v1beta1=true",
        "--enable-admission-plugins=ServiceAccount",
        "--allow-privileged=true",
        _configuration(directory, ValidatingAdmissionWebhook=credentials),
        kubestage_flags=["--scale=admission=2", *(f"--admission-python-files={f}" for f in files)],
        reference_flags=["--feature-gates=MutatingAdmissionPolicy=true,ClusterTrustBundle=true"],
    ) as pair:
        yield pair


@pytest.fixture(scope="package")
def strict(tmp_path_factory, hooks):
    directory = tmp_path_factory.mktemp("strict")
    configuration = _configuration(
        directory,
        ImagePolicyWebhook={"imagePolicy": {"kubeConfigFile": str(hooks.image_policy)}},
        EventRateLimit={
            "apiVersion": "eventratelimit.admission.k8s.io/v1alpha1",
            "kind": "Configuration",
            "limits": [{"type": "Namespace", "qps": 1, "burst": 2}],
        },
        PodSecurity={
            "apiVersion": "pod-security.admission.config.k8s.io/v1",
            "kind": "PodSecurityConfiguration",
            "defaults": {"enforce": "baseline"},
            "exemptions": {"usernames": ["bob"], "namespaces": ["exempt"]},
        },
        ResourceQuota={
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "ResourceQuotaConfiguration",
            "limitedResources": [{"resource": "pods", "matchContains": ["example.com/scarce"]}],
        },
    )
    with start_pair(
        directory,
        f"--enable-admission-plugins={OPTIONAL}",
        "--disable-admission-plugins=NamespaceLifecycle,ServiceAccount",
        "--authorization-mode=RBAC",
        "--default-not-ready-toleration-seconds=20",
        configuration,
        reference_flags=["--feature-gates=PodTopologyLabelsAdmission=true"],
    ) as pair:
        yield pair
