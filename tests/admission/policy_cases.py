"""Policies that reach only their own case's namespace, and requests that meet them."""

from tests.harness import NS, Create, Delete, DeleteCollection, Patch, config_map, manifest

GROUP = "admissionregistration.k8s.io"
VALIDATING = (f"{GROUP}/v1", "ValidatingAdmissionPolicy")
MUTATING = (f"{GROUP}/v1beta1", "MutatingAdmissionPolicy")
CONFIG_MAPS = {"apiVersion": "v1", "kind": "ConfigMap"}
LEASES = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
DRY = {"params": {"dryRun": "All"}}


def policy(kind, name, resource="/v1/configmaps", operations=("CREATE",), bind=None, **spec):
    group, version, plural = resource.split("/", 2)
    rule = {"apiGroups": [group], "apiVersions": [version], "resources": [plural]}
    spec["matchConstraints"] = {
        "resourceRules": [rule | {"operations": list(operations)}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NS}},
    }
    binding = {"policyName": f"{NS}-{name}"}
    if kind == VALIDATING:
        binding["validationActions"] = ["Deny"]
    else:
        spec.setdefault("reinvocationPolicy", "Never")
    labelled = {"metadata": {"labels": {"case": NS}}}
    objects = (
        manifest(*kind, f"{NS}-{name}", **labelled, spec=spec),
        manifest(
            kind[0], kind[1] + "Binding", f"{NS}-{name}", **labelled, spec=binding | (bind or {})
        ),
    )
    return [Create(obj, setup=True) for obj in objects]


def case(kind, installed, requests):
    """Policies take effect in order, so the requests wait until a last one refuses a probe."""
    failing = "object.data.probe"
    only = [{"name": "probe", "expression": "object.metadata.name == 'probe'"}]
    if kind == VALIDATING:
        last = policy(kind, "zz", matchConditions=only, validations=checks(f"{failing} == ''"))
    else:
        last = policy(
            kind, "zz", matchConditions=only, mutations=[label("a", f"string({failing})")]
        )
    in_force = Create(
        config_map("probe"), **DRY, until=lambda reply: "-zz'" in reply.body.get("message", "")
    )
    mine = {"params": {"labelSelector": f"case={NS}"}, "setup": True}
    removed = [
        DeleteCollection(manifest(kind[0], kind[1] + end), **mine) for end in ("Binding", "")
    ]
    return [*installed, *last, in_force, *requests, *removed]


def checks(*expressions, **more):
    return [{"expression": expression, **more} for expression in expressions]


def named(name):
    return [{"name": "named", "expression": f"object.metadata.name.startsWith('{name}')"}]


def validating(name, *expressions, **spec):
    """Judges the ConfigMaps whose names start with its own."""
    spec.setdefault("validations", checks(*expressions))
    return policy(VALIDATING, name, **{"matchConditions": named(name)} | spec)


def attempt(name, *, exact=True, user="admin", **data):
    return Create(config_map(name, **data), exact=exact, user=user)


def limit(name, most):
    labels = {"labels": {"limits": "yes"}}
    return Create(config_map(name, metadata=labels, most=str(most)), setup=True)


def within(name, /, missing="Deny", **reference):
    return validating(
        name,
        paramKind=CONFIG_MAPS,
        validations=checks(
            "int(object.data.n) <= int(params.data.most)",
            messageExpression="'over ' + params.metadata.name",
        ),
        bind={"paramRef": reference | {"parameterNotFoundAction": missing}},
    )


def label(key, value):
    labels = f"{{'{key}': {value}}}"
    return configuration(f"Object{{metadata: Object.metadata{{labels: {labels}}}}}")


def configuration(expression):
    return {"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}}


def patch(*operations):
    expression = f"[{', '.join(f'JSONPatch{{{operation}}}' for operation in operations)}]"
    return {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}


def mutating(name, *mutations, **spec):
    return policy(
        MUTATING, name, mutations=list(mutations), **{"matchConditions": named(name)} | spec
    )


def autoscaler(version, **spec):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec |= {"scaleTargetRef": target, "maxReplicas": 3}
    return manifest(f"autoscaling/{version}", "HorizontalPodAutoscaler", "a", spec=spec)


CAN_DELETE = "authorizer.requestResource.check('delete').allowed()"
ROBOT_CAN_READ = (
    "authorizer.serviceAccount(request.namespace, 'robot').group('').resource('secrets')"
    ".namespace(request.namespace).check('get').allowed()"
)
CREATORS = [
    manifest(
        "rbac.authorization.k8s.io/v1",
        "Role",
        "creator",
        rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}],
    ),
    manifest(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        "creator",
        roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "creator"},
        subjects=[{"kind": "User", "name": "alice"}],
    ),
]
TEMPLATE = manifest(
    "v1", "PodTemplate", "a", template={"spec": {"containers": [{"name": "web", "image": "app"}]}}
)

VALIDATIONS = {
    "messages": [
        [
            *validating("plain", "true", " has(object.data) "),
            *validating("worded", validations=checks("false", message="no", reason="Forbidden")),
            *validating(
                "built",
                validations=checks(
                    "false", messageExpression="object.data.why + ''", message="fallback"
                ),
            ),
        ],
        [
            attempt("plain-a", x="1"),
            attempt("plain-b"),
            attempt("worded"),
            attempt("built", why="because"),
            attempt("built", why="two\nlines"),
            attempt("built"),
        ],
    ],
    "failures-and-actions": [
        [
            *validating("closed", "object.data.x == '1'"),
            *validating("open", "object.data.x == '1'", failurePolicy="Ignore"),
            *validating("warned", "false", "1 > 2", bind={"validationActions": ["Warn", "Audit"]}),
            *validating(
                "unsure",
                "true",
                matchConditions=[*named("unsure"), *checks("object.data.x == '1'", name="x")],
            ),
            *validating(
                "noted",
                "true",
                auditAnnotations=[{"key": "k", "valueExpression": "string(object.data.x)"}],
            ),
            *validating(
                "chosen",
                "false",
                bind={"matchResources": {"objectSelector": {"matchLabels": {"a": "b"}}}},
            ),
        ],
        [
            *map(attempt, ("closed", "open", "warned", "unsure", "noted", "chosen-a")),
            attempt("noted", x="1"),
            attempt("chosen-b", metadata={"labels": {"a": "b"}}),
        ],
    ],
    "parameters": [
        [
            limit("low", 2),
            limit("high", 5),
            *within("one", name="high"),
            *within("all", selector={"matchLabels": {"limits": "yes"}}),
            *within("spared", missing="Allow", name="none"),
        ],
        [
            attempt(name, n=n)
            for name, n in (
                ("one-a", "4"),
                ("one-b", "6"),
                ("all-a", "1"),
                ("all-b", "4"),
                ("spared", "9"),
            )
        ],
    ],
    "missing-parameters": [
        policy(
            VALIDATING,
            "needed",
            "/v1/podtemplates",
            paramKind=CONFIG_MAPS,
            validations=checks("true"),
            bind={"paramRef": {"name": "none", "parameterNotFoundAction": "Deny"}},
        ),
        [Create(TEMPLATE, exact=True)],
    ],
    "what-expressions-see": [
        [
            *(Create(obj, setup=True) for obj in CREATORS),
            *validating(
                "seen",
                "variables.mine && request.operation == 'CREATE' && oldObject == null",
                "request.userInfo.username == 'admin' && !request.dryRun",
                variables=[
                    {"name": "unused", "expression": "object.missing"},
                    {"name": "home", "expression": "namespaceObject.metadata.name"},
                    {"name": "mine", "expression": "variables.home == request.namespace"},
                ],
            ),
            *validating("asks", CAN_DELETE, f"!{ROBOT_CAN_READ}"),
            *policy(
                VALIDATING,
                "kept",
                operations=("UPDATE", "DELETE"),
                validations=checks("object != null && object.data.x == oldObject.data.x"),
            ),
        ],
        [
            attempt("seen-a", x="1"),
            attempt("seen-b", user="alice"),
            attempt("asks-a"),
            attempt("asks-b", user="alice"),
            Patch(config_map("seen-a"), {"data": {"y": "1"}}),
            Patch(config_map("seen-a"), {"data": {"x": "2"}}, exact=True),
            Delete(config_map("seen-a"), exact=True),
        ],
    ],
    "another-version": [
        policy(
            VALIDATING,
            "converted",
            "autoscaling/v2/horizontalpodautoscalers",
            validations=checks("object.spec.metrics[0].resource.target.averageUtilization < 90"),
        ),
        [Create(autoscaler("v1", targetCPUUtilizationPercentage=n), exact=True) for n in (95, 50)],
    ],
}

MUTATIONS = {
    "configurations-and-patches": [
        [
            *mutating("labelled", label("a", "'1'"), label("b", "object.metadata.labels.a + '2'")),
            *mutating(
                "tested",
                patch(
                    "op: 'test', path: '/data/x', value: '1'",
                    "op: 'add', path: '/data/y', value: request.name",
                ),
            ),
            *mutating("closed", patch("op: 'remove', path: '/data/none'")),
            *mutating(
                "open",
                patch("op: 'remove', path: '/data/none'"),
                label("a", "'1'"),
                failurePolicy="Ignore",
            ),
            *mutating("unfit", configuration("Object{nonsense: 1}")),
            *policy(
                MUTATING,
                "sidecar",
                "/v1/podtemplates",
                mutations=[
                    configuration(
                        "Object{template: Object.template{spec: Object.template.spec{containers: "
                        "[Object.template.spec.containers{name: 'log', image: 'log:1'}]}}}"
                    )
                ],
            ),
        ],
        [
            attempt("labelled", metadata={"labels": {"own": "x"}}),
            attempt("tested-a", x="1"),
            attempt("tested-b", x="2"),
            attempt("closed", exact=False, x="1"),
            attempt("open", x="1"),
            attempt("unfit", exact=False),
            Create(TEMPLATE),
        ],
    ],
    "atomic-lists": [
        policy(
            MUTATING,
            "atomic",
            "/v1/podtemplates",
            mutations=[
                configuration(
                    "Object{template: Object.template{spec: Object.template.spec{containers: "
                    "[Object.template.spec.containers{name: 'web', args: ['-v']}]}}}"
                )
            ],
        ),
        [Create(TEMPLATE)],
    ],
    "parameters": [
        [
            # The reference stops following a kind for good once no policy takes it as parameters.
            Create(manifest(*LEASES.values(), "low", spec={"holderIdentity": "me"}), setup=True),
            *mutating(
                "capped",
                label("holder", "string(params.spec.holderIdentity)"),
                paramKind=LEASES,
                bind={"paramRef": {"name": "low", "parameterNotFoundAction": "Deny"}},
            ),
        ],
        [attempt("capped")],
    ],
}
