from kubestage.api import pods
from kubestage.api.objects import Object
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest


class AlwaysPullImages(Plugin):
    """An image that is already on a node is still only for those who may pull it."""

    @mutates("pods", CREATE, UPDATE)
    async def force(self, request: AdmissionRequest) -> None:
        for container in _concerned(request):
            container["imagePullPolicy"] = "Always"

    @validates("pods", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        for container in _concerned(request):
            if container.get("imagePullPolicy") != "Always":
                raise request.forbid(
                    f'container "{container["name"]}" must have the imagePullPolicy "Always"'
                )


def _concerned(request: AdmissionRequest) -> list[Object]:
    """Every container, unless an update brings no new image."""
    containers = pods.containers(request.object["spec"])
    known = {each.get("image") for each in pods.containers(request.old_object.get("spec", {}))}
    return containers if any(each.get("image") not in known for each in containers) else []
