from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import AdmissionRequest


class AlwaysAdmit(Plugin):
    """Objects to nothing."""


class AlwaysDeny(Plugin):
    @mutates("*")
    @validates("*")
    async def deny(self, request: AdmissionRequest) -> None:
        raise request.forbid("admission control is denying all modifications")
