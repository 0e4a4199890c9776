"""Short ways to ask a server who someone is, and what they may do."""

from tests.harness import manifest

RBAC = "rbac.authorization.k8s.io"
REVIEWS = "/apis/authorization.k8s.io/v1"
TOKEN_REVIEWS = "/apis/authentication.k8s.io/v1/tokenreviews"
WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def who(server, **options):
    """The caller's UserInfo, or the code of the refusal."""
    reply = server.request("POST", WHO_AM_I, {}, **{"user": None, **options})
    return reply.body["status"]["userInfo"] if reply.code == 201 else reply.code


def agreed(pair, ask):
    ours, theirs = map(ask, pair)
    assert ours == theirs
    return ours


def decision(server, user, groups=(), **attributes):
    """A SubjectAccessReview's status."""
    target = "nonResourceAttributes" if "path" in attributes else "resourceAttributes"
    spec = {"user": user, "groups": list(groups), target: attributes}
    return server.request("POST", f"{REVIEWS}/subjectaccessreviews", {"spec": spec}).ok()["status"]


def rule(verbs, resources, group="", names=""):
    lists = {"verbs": verbs, "resources": resources, "resourceNames": names}
    return {"apiGroups": [group], **{key: text.split() for key, text in lists.items() if text}}


def role(name, *rules, kind="Role", **fields):
    return manifest(f"{RBAC}/v1", kind, name, rules=list(rules), **fields)


def binding(name, target, *subjects, kind="RoleBinding", **fields):
    """`target` and each subject are `Kind/name`."""

    def named(text):
        return dict(zip(("kind", "name"), text.split("/", 1), strict=True))

    listed = [named(each) if isinstance(each, str) else each for each in subjects]
    return manifest(f"{RBAC}/v1", kind, name, roleRef=named(target), subjects=listed, **fields)


def pod(name, **spec):
    return manifest("v1", "Pod", name, spec={"containers": [{"name": "c", "image": "i"}], **spec})
