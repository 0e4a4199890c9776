from kubestage.api import pods
from kubestage.api.objects import dig
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_OF_CONTAINERS = ("seLinuxOptions", "runAsUser")
_OF_PODS = (*_OF_CONTAINERS, "supplementalGroups", "fsGroup")


class SecurityContextDeny(Plugin):
    """Pods may not choose their user, their groups or their SELinux context."""

    @validates("pods", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        spec = request.object["spec"]
        parts = [("the pod", spec, _OF_PODS)]
        containers = [
            (f'container "{c["name"]}"', c, _OF_CONTAINERS) for c in pods.containers(spec)
        ]
        for who, part, fields in (*parts, *containers):
            for field in fields:
                if dig(part, "securityContext", field) is not None:
                    raise request.forbid(f"{who} may not set securityContext.{field}")
