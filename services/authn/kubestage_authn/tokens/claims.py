"""Makes a user of an OIDC token's claims, as the configuration says."""

from collections.abc import Sequence
from typing import Any

from kubestage import cel
from kubestage.api.objects import Object
from kubestage.cel.schemas import list_of, map_of, record
from kubestage.pb.user_pb2 import User
from kubestage_authn.callers import CREDENTIAL_ID, Refused, authenticated
from kubestage_authn.configuration import ClaimRule, Jwt, PrefixedSource, Source, UserRule
from kubestage_authn.jwt import strings

_TEXTS = list_of(cel.STRING)
_CLAIMS = cel.Environment({"claims": map_of(cel.DYN)})
_USER = cel.Environment(
    {"user": record(username=cel.STRING, uid=cel.STRING, groups=_TEXTS, extra=map_of(_TEXTS))}
)


class ClaimMapper:
    def __init__(self, config: Jwt) -> None:
        """Raises ValueError, which names the field."""
        self._config = config
        self._programs: dict[tuple[cel.Environment, str], cel.Program] = {}
        mappings = config.claim_mappings
        for name in ("username", "groups", "uid"):
            self._compile(_CLAIMS, getattr(mappings, name).expression, f"claimMappings.{name}")
        for index, extra in enumerate(mappings.extra):
            self._compile(_CLAIMS, extra.value_expression, f"claimMappings.extra[{index}]")
        for index, rule in enumerate(config.claim_validation_rules):
            self._compile(_CLAIMS, rule.expression, f"claimValidationRules[{index}]", cel.BOOL)
        for index, check in enumerate(config.user_validation_rules):
            self._compile(_USER, check.expression, f"userValidationRules[{index}]", cel.BOOL)
        naming = self._programs.get((_CLAIMS, mappings.username.expression))
        verifies = any(each.uses("claims", "email_verified") for each in self._programs.values())
        if naming and naming.uses("claims", "email") and not verifies:
            raise ValueError("claimMappings.username: claims.email needs claims.email_verified")

    def _compile(self, where: cel.Environment, text: str, place: str, *returns: Object) -> None:
        try:
            if text:
                self._programs[where, text] = where.compile(text, returns)
        except cel.CompileError as error:
            raise ValueError(f"{place}: {error}") from None

    def _evaluate(self, where: cel.Environment, text: str, values: Object) -> Any:
        try:
            return self._programs[where, text].evaluate(values)
        except cel.EvalError:
            # Its message may quote the token's claims.
            raise Refused(f"oidc: the expression {text!r} failed") from None

    def _value(self, source: Source, claims: Object) -> Any:
        if source.expression:
            return self._evaluate(_CLAIMS, source.expression, {"claims": claims})
        return claims.get(source.claim) if source.claim else None

    def _text(self, source: Source, claims: Object) -> str:
        value = self._value(source, claims) if source.claim or source.expression else ""
        if not isinstance(value, str):
            raise Refused(f"oidc: {source.claim or source.expression} is absent or not a string")
        return value

    def _username(self, source: PrefixedSource, claims: Object) -> str:
        if not (name := self._text(source, claims)):
            raise Refused("oidc: the username is empty")
        if source.claim == "email" and claims.get("email_verified", True) is not True:
            raise Refused("oidc: email not verified")
        return (source.prefix or "") + name

    def _groups(self, source: PrefixedSource, claims: Object) -> list[str]:
        groups = strings(self._value(source, claims), "oidc: the groups' value")
        return [(source.prefix or "") + group for group in groups if group or source.claim]

    def _extra(self, claims: Object) -> dict[str, list[str]]:
        extra = {}
        if isinstance(name := claims.get("jti"), str) and name:
            extra[CREDENTIAL_ID] = [f"JTI={name}"]
        for each in self._config.claim_mappings.extra:
            value = self._evaluate(_CLAIMS, each.value_expression, {"claims": claims})
            if values := list(filter(None, strings(value, f"oidc: {each.key}"))):
                extra[each.key] = values
        return extra

    def _enforce(
        self, where: cel.Environment, rules: Sequence[ClaimRule | UserRule], values: Object
    ) -> None:
        for rule in rules:
            if rule.expression and self._evaluate(where, rule.expression, values) is not True:
                why = f"validation expression '{rule.expression}' failed: {rule.message}"
                raise Refused(f"oidc: {why}")

    def user(self, claims: Object) -> User:
        config, mappings = self._config, self._config.claim_mappings
        for rule in config.claim_validation_rules:
            if rule.claim and claims.get(rule.claim) != rule.required_value:
                raise Refused(f"oidc: required claim {rule.claim} is absent or has another value")
        self._enforce(_CLAIMS, config.claim_validation_rules, {"claims": claims})
        name, uid = self._username(mappings.username, claims), self._text(mappings.uid, claims)
        groups, extra = self._groups(mappings.groups, claims), self._extra(claims)
        mapped = {"username": name, "uid": uid, "groups": groups, "extra": extra}
        self._enforce(_USER, config.user_validation_rules, {"user": mapped})
        return authenticated(name, uid, groups, extra)
