from kubestage.api.objects import dig
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_HOSTNAME = "kubernetes.io/hostname"
_REQUIRED = ("affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


class LimitPodHardAntiAffinityTopology(Plugin):
    """Stops one pod from keeping others out of a whole zone."""

    @validates("pods", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        for term in dig(request.object, "spec", *_REQUIRED) or ():
            if (key := term.get("topologyKey")) != _HOSTNAME:
                raise request.forbid(
                    f"a required podAntiAffinity has the topologyKey {key}, "
                    f"but only {_HOSTNAME} is allowed"
                )
