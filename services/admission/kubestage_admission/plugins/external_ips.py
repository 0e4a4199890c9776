from kubestage.api.objects import dig
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest


class DenyServiceExternalIPs(Plugin):
    """A Service may keep or drop the external IPs that it has, and gain none."""

    @validates("services", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        objects = (request.object, request.old_object)
        new, old = (set(dig(each, "spec", "externalIPs") or ()) for each in objects)
        if new - old:
            raise request.forbid("Use of external IPs is denied by admission control")
