"""The configuration files that the servers under test are given."""

import json


def _abac(**spec):
    version = "abac.authorization.kubernetes.io/v1beta1"
    return json.dumps({"apiVersion": version, "kind": "Policy", "spec": spec})


ABAC = "\n".join(
    (
        "# A comment, and then a blank line.",
        "",
        _abac(user="ann", namespace="*", resource="pods", readonly=True),
        _abac(user="ann", group="ops", namespace="prod", resource="*", apiGroup="apps"),
        _abac(group="ops", nonResourcePath="/logs/*", namespace="*"),
        _abac(user="*", nonResourcePath="/everyone", readonly=True),
        _abac(namespace="*", resource="*", apiGroup="*"),
        '{"user": "old", "resource": "secrets"}',
        '{"user": "older", "readonly": true}',
    )
)

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        {"level": "None", "nonResourceURLs": ["/readyz*", "/version"]},
        {"level": "Metadata", "resources": [{"resources": ["secrets", "serviceaccounts/*"]}]},
        {"level": "None", "resources": [{"resources": ["configmaps"], "resourceNames": ["quiet"]}]},
        {"level": "Request", "verbs": ["patch", "update"], "omitStages": ["RequestReceived"]},
        {"level": "Metadata", "userGroups": ["testers"]},
        {"level": "Metadata", "namespaces": ["kube-system"], "omitStages": ["ResponseComplete"]},
        {
            "level": "RequestResponse",
            "resources": [{"resources": ["configmaps"]}, {"group": "rbac.authorization.k8s.io"}],
        },
        {"level": "Metadata"},
    ],
}


def authentication(outside, prefix="jwt:"):
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthenticationConfiguration",
        "anonymous": {"enabled": True, "conditions": [{"path": "/livez"}]},
        "jwt": [
            {
                "issuer": {
                    "url": outside.url,
                    "certificateAuthority": outside.authority.certificate_pem.decode(),
                    "audiences": ["cluster", "second"],
                    "audienceMatchPolicy": "MatchAny",
                },
                "claimValidationRules": [
                    {"claim": "tenant", "requiredValue": "blue"},
                    {"expression": "!has(claims.level) || claims.level >= 2", "message": "low"},
                ],
                "claimMappings": {
                    "username": {"expression": f"'{prefix}' + claims.sub"},
                    "groups": {"expression": "claims.?roles.orValue([])"},
                    "uid": {"claim": "sub"},
                    "extra": [
                        {"key": "example.com/team", "valueExpression": "claims.?team.orValue([])"}
                    ],
                },
                "userValidationRules": [
                    {"expression": "user.groups.all(g, !g.startsWith('system:'))"}
                ],
            }
        ],
    }


def authorization(kubeconfig, policy="Deny"):
    conditions = (
        "has(request.resourceAttributes)",
        "request.resourceAttributes.namespace == 'guarded'",
        "!('exempt' in request.groups)",
    )
    webhook = {
        "timeout": "20s",
        "subjectAccessReviewVersion": "v1",
        "matchConditionSubjectAccessReviewVersion": "v1",
        "failurePolicy": policy,
        "cacheUnauthorizedRequests": False,
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": str(kubeconfig)},
        "matchConditions": [{"expression": each} for each in conditions],
    }
    return {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Webhook", "name": "guard", "webhook": webhook},
            {"type": "RBAC", "name": "rbac"},
            {"type": "AlwaysDeny", "name": "alwaysdeny"},
            {"type": "AlwaysAllow", "name": "alwaysallow"},
        ],
    }
