"""What is compared of a failure's words.

Errors about a schema, an expression or a change that is not allowed are compared whole, since
programs and their tests match on them. Of other errors, the field, the reason and the phrases in
`masking.PROTOCOL_PHRASES` are.
"""

import re

from tests.harness.masking import PROTOCOL_PHRASES

_ABOUT_A_CHANGE = re.compile(
    r"immutable|(?:may|can|must|could) ?not (?:be )?(?:change|modif|updat|mutat)|updates (?:to|may)"
)
_OWN_TYPE = re.compile(r"selfType\d+")
_DIFF = re.compile(r"(?s)\n.*")
"""After its first line, a message says what was changed, in each server's own way."""


def is_about_a_change(message):
    return bool(_ABOUT_A_CHANGE.search(message))


def comparable_cause(cause, *, whole):
    text, message = f"{cause.get('field', '')}: {cause.get('reason', '')}", cause.get("message", "")
    if not cause.get("reason"):
        return str(PROTOCOL_PHRASES.findall(message))
    if whole:
        return f"{text}: {_OWN_TYPE.sub('selfType', _without_dump(message))}"
    # A refused patch is quoted, and may be of a field named `immutable`.
    if is_about_a_change(message) and cause.get("field") != "patch":
        return f"{text}: {_without_dump(_DIFF.sub('', message))}"
    return text


def _without_dump(message):
    if found := re.match(r"[\w ]+: (?=[\[{]|null|\".{999})", message):
        detail = re.search(r'(?s)(?:[\]}]|null|\.\.\.|.{999}")(: [^"\[{].*)?$', message)
        return f"{found[0]}<value>{(detail and detail[1]) or ''}"
    return message


def comparable_status(body, *, whole):
    """Any other body is left as it is."""
    if not isinstance(body, dict) or body.get("status") != "Failure":
        return body
    message, details = body.get("message", ""), body.get("details") or {}
    causes = sorted({comparable_cause(each, whole=whole) for each in details.get("causes", ())})
    # With causes, the message only lists them again, in no fixed order.
    is_list = causes and body.get("reason") in ("Invalid", "Conflict") and "denied" not in message
    said = message if whole and not is_list else PROTOCOL_PHRASES.findall(message)
    return body | {"message": said} | ({"details": details | {"causes": causes}} if causes else {})
