"""Says why no authenticator took a token for its own. Only the log is told."""

from collections.abc import Collection

from kubestage_authn import jwt

_LONGEST_SHOWN = 200


def unknown_issuer(text: str, known: Collection[str]) -> list[str]:
    token = jwt.Token.parse(text)
    if token is None or (issuer := str(token.claims.get("iss", ""))) in known:
        return []
    said = f"the token's issuer is {issuer[:_LONGEST_SHOWN]!r}"
    for each in known:
        if each.rstrip("/").lower() == issuer.rstrip("/").lower():
            return [f"{said}, and not {each!r}: the two must match exactly"]
    return [f"{said}, which is not among {sorted(known)}"]
