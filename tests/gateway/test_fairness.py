"""Priority and fairness through the API."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.harness import NS, Create, Delete, Get, Patch, Request, eventually, manifest

VERSION = "flowcontrol.apiserver.k8s.io/v1"
SCHEMAS, LEVELS = f"/apis/{VERSION}/flowschemas", f"/apis/{VERSION}/prioritylevelconfigurations"
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
DUMP = "/debug/api_priority_and_fairness/dump_"
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}


def flow_schema(name, level, *rules, **spec):
    spec = {"priorityLevelConfiguration": {"name": level}, "rules": list(rules)} | spec
    return manifest(VERSION, "FlowSchema", name, spec=spec)


def for_user(name, **rules):
    return {"subjects": [{"kind": "User", "user": {"name": name}}], **rules}


@pytest.mark.parametrize("path", [SCHEMAS, LEVELS])
def test_built_in_objects(kubestage, reference, path):
    def built_in(body):
        marked = (each for each in body["items"] if each["metadata"].get("annotations"))
        return [
            (each["metadata"]["name"], each["metadata"]["annotations"], each["spec"])
            for each in marked
        ]

    def rows(table):
        columns = [(each["name"], each["type"]) for each in table["columnDefinitions"]]
        age = columns.index(("Age", "string"))
        ours = (
            row["cells"] for row in table["rows"] if row["object"]["metadata"].get("annotations")
        )
        return columns, [cells[:age] + cells[age + 1 :] for cells in ours]

    steps = [
        Request("GET", path, only=built_in),
        Request("GET", path, headers=TABLE, only=rows, until=lambda reply: '"?"' not in reply.text),
    ]
    assert kubestage.play(steps) == reference.play(steps)


def test_mandatory_objects_cannot_change(kubestage, reference):
    level = manifest(VERSION, "PriorityLevelConfiguration", "catch-all")
    exempt, dry = manifest(VERSION, "PriorityLevelConfiguration", "exempt"), {"dryRun": "All"}
    steps = [
        Patch(flow_schema("catch-all", ""), {"spec": {"matchingPrecedence": 5}}, params=dry),
        Patch(level, {"spec": {"limited": {"nominalConcurrencyShares": 9}}}, params=dry),
        Patch(
            exempt,
            {"spec": {"exempt": {"lendablePercent": 9}}},
            params=dry,
            only=lambda body: body["spec"],
        ),
    ]
    assert kubestage.play(steps) == reference.play(steps)


def test_a_schema_says_whether_its_level_exists(kubestage, reference):
    schema = flow_schema(NS, NS)
    limited = {"limitResponse": {"type": "Queue", "queuing": {}}}
    level = manifest(
        VERSION, "PriorityLevelConfiguration", NS, spec={"type": "Limited", "limited": limited}
    )

    def says(reason):
        return Get(
            schema,
            until=lambda reply: f'"{reason}"' in reply.text,
            only=lambda body: body["status"],
            exact=True,
        )

    steps = [
        Create(schema),
        says("NotFound"),
        Create(level),
        says("Found"),
        Delete(schema),
        Delete(level),
    ]
    assert kubestage.play(steps) == reference.play(steps)


ACCOUNT = "system:serviceaccount:"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/a/leases/b"
CALLERS = [
    *(
        (name, [])
        for name in (
            "carol",
            "system:anonymous",
            "system:kube-scheduler",
            f"{ACCOUNT}kube-system:a",
            f"{ACCOUNT}b:c",
        )
    ),
    ("system:node:a", ["system:nodes"]),
    ("root", ["system:masters"]),
]
PATHS = [
    "/livez",
    "/livez/ping",
    "/livezz",
    "/api",
    LEASE,
    "/api/v1/nodes/a/status",
    "/api/v1/pods?limit=1",
    "/own/a",
    "/own",
    "/owner",
]


def test_requests_are_classified_as_the_reference_does(kubestage, reference):
    def classes(server):
        rule = for_user(
            "carol",
            resourceRules=[
                {"verbs": ["list"], "apiGroups": [""], "resources": ["pods"], "clusterScope": True}
            ],
            nonResourceRules=[{"verbs": ["get"], "nonResourceURLs": ["/own/*"]}],
        )
        own = server.create(flow_schema("carols", "workload-low", rule))
        names = {
            each["metadata"]["uid"]: each["metadata"]["name"]
            for path in (SCHEMAS, LEVELS)
            for each in server.request("GET", path).ok()["items"]
        }

        def classify(user, groups, path):
            headers = [
                ("Impersonate-User", user),
                *(("Impersonate-Group", each) for each in groups),
            ]
            got = server.request("GET", path, headers=headers).headers
            return [
                names[got[f"x-kubernetes-pf-{each}-uid"]]
                for each in ("flowschema", "prioritylevel")
            ]

        eventually(lambda: classify("carol", [], "/own/a")[0] == "carols")
        found = {
            (user, path): classify(user, groups, path) for user, groups in CALLERS for path in PATHS
        }
        server.request("DELETE", server.path(own)).ok()
        return found

    assert classes(kubestage) == classes(reference)


@contextmanager
def holding(gateway, user):
    """Gives a way to send requests that keep their seats, or places, until the `with` ends."""
    may_end, replies = threading.Event(), []

    def body():
        yield b"{"
        may_end.wait(60)
        yield b"}"

    with (
        gateway.client(headers={"Authorization": f"Bearer {user}-token"}) as client,
        ThreadPoolExecutor(4) as pool,
    ):
        try:
            yield lambda: replies.append(pool.submit(client.post, REVIEWS, content=body()))
        finally:
            may_end.set()
    assert {reply.result().status_code for reply in replies} == {201}


def test_a_full_level_queues_then_refuses_and_others_go_on(kubestage, gateway_with):
    queuing = {"queues": 1, "handSize": 1, "queueLengthLimit": 2}
    limited = {
        "nominalConcurrencyShares": 1,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Queue", "queuing": queuing},
    }
    rule = for_user(
        "bob",
        resourceRules=[
            {
                "verbs": ["*"],
                "apiGroups": ["*"],
                "resources": ["selfsubjectreviews"],
                "clusterScope": True,
            }
        ],
    )
    made = [
        kubestage.create(
            manifest(
                VERSION,
                "PriorityLevelConfiguration",
                "narrow",
                spec={"type": "Limited", "limited": limited},
            )
        ),
        kubestage.create(flow_schema("narrow", "narrow", rule)),
    ]
    gateway = gateway_with("--max-requests-inflight=10", "--max-mutating-requests-inflight=10")

    def narrow():
        heading, *rows = (
            [cell.strip() for cell in line.split(",")]
            for line in gateway.request("GET", f"{DUMP}priority_levels").text.splitlines()
        )
        counts = next(
            (dict(zip(heading, row, strict=True)) for row in rows if row[0] == "narrow"), {}
        )
        return [
            counts.get(f"{each}Requests")
            for each in ("Executing", "Waiting", "Rejected", "Timedout")
        ]

    with holding(gateway, "bob") as hold:
        hold()
        hold()
        eventually(lambda: narrow() == ["1", "1", "0", "0"])
        assert gateway.request("POST", f"{REVIEWS}?timeout=2s", {}, user="bob").code == 429
        hold()
        eventually(lambda: narrow() == ["1", "2", "0", "1"])
        refused = gateway.request("POST", REVIEWS, {}, user="bob")
        assert (refused.code, refused.headers["retry-after"]) == (429, "1")
        assert gateway.request("POST", REVIEWS, {}, user="alice").code == 201
        assert gateway.request("GET", f"{DUMP}requests").text.count("\nnarrow,") == 3
        assert gateway.request("GET", f"{DUMP}queues").text.count("\nnarrow,") == 1
    eventually(lambda: narrow() == ["0", "0", "1", "1"])
    for each in made:
        kubestage.request("DELETE", kubestage.path(each)).ok()


def test_without_fairness_only_the_counts_matter(gateway_with):
    gateway = gateway_with(
        "--enable-priority-and-fairness=false",
        "--max-mutating-requests-inflight=1",
        "--profiling=false",
    )
    with holding(gateway, "bob") as hold:
        hold()
        eventually(lambda: 'request_kind="mutating"} 1' in gateway.request("GET", "/metrics").text)
        eventually(lambda: gateway.request("POST", REVIEWS, {}, user="alice").code == 429)
        assert gateway.request("POST", REVIEWS, {}).code == 201
        assert gateway.request("GET", "/version", user="alice").code == 200
    assert gateway.request("GET", "/debug/pprof/heap").code == 404
