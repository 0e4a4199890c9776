"""What one request would add to a quota. No I/O."""

from kubestage.api import pods
from kubestage.api.objects import Object, dig
from kubestage.api.quantity import format_quantity, parse_quantity
from kubestage.quota.scopes import in_scope, scopes_of
from kubestage.quota.usage import Usage, growth, meter_for
from kubestage_admission.request import AdmissionRequest

# A container that leaves one of these out could use any amount of it.
_MUST_BE_STATED = {
    prefix + name: (side, name)
    for prefix, side in (("", "requests"), ("requests.", "requests"), ("limits.", "limits"))
    for name in ("cpu", "memory")
}


class Charge:
    def __init__(self, request: AdmissionRequest) -> None:
        self.request = request
        self.resource = str(request.resource.group_resource)
        self.meter = meter_for(request.resource.group_resource)

    def limited_by(self, quota: Object) -> list[str]:
        """The names in a quota that bound this request."""
        names = self.meter.tracked(dig(quota, "status", "hard") or ())
        return names if names and self._counts(quota, self.request.object) else []

    def added_to(self, quota: Object) -> Usage:
        """The quota's `status.used` with this request in it. Raises the refusal."""
        used: Usage = dig(quota, "status", "used") or {}
        if not (names := self.limited_by(quota)):
            return used
        title, hard = quota["metadata"]["name"], quota["status"]["hard"]
        self._require_stated(title, names)
        if any(name not in used for name in names):
            why = f"status unknown for quota: {title}, resources: {','.join(names)}"
            raise self.request.forbid(why)
        old = self.request.old_object
        before = self.meter.measure(old) if old and self._counts(quota, old) else {}
        wanted = growth(self.meter.measure(self.request.object), before)
        totals = {name: _sum(used[name], wanted[name]) for name in names if name in wanted}
        over = [k for k, v in totals.items() if parse_quantity(v) > parse_quantity(hard[k])]
        # A status reports what has already been taken.
        if over and self.request.subresource != "status":
            figures = ", ".join(
                f"{label}: {','.join(f'{name}={usage[name]}' for name in over)}"
                for label, usage in (("requested", wanted), ("used", used), ("limited", hard))
            )
            raise self.request.forbid(f"exceeded quota: {title}, {figures}")
        return used | totals

    def _counts(self, quota: Object, obj: Object) -> bool:
        return all(in_scope(scope, self.resource, obj) for scope in scopes_of(quota))

    def _require_stated(self, title: str, names: list[str]) -> None:
        if self.resource != "pods" or (spec := self.request.object["spec"]).get("resources"):
            return
        containers = pods.containers(spec, ("containers", "initContainers"))
        missing = [
            f"{name} for: {','.join(sorted(silent))}"
            for name in names
            if (path := _MUST_BE_STATED.get(name))
            and (silent := [c["name"] for c in containers if dig(c, "resources", *path) is None])
        ]
        if missing:
            raise self.request.forbid(f"failed quota: {title}: must specify {'; '.join(missing)}")


def _sum(used: str, more: str) -> str:
    so_far = parse_quantity(used)
    return format_quantity(so_far + parse_quantity(more), used if so_far else more)
