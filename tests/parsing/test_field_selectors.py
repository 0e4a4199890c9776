"""Where a field selector's term is split, beside the reference."""

from tests.harness import Request


def test_the_first_operator_counts(kubestage, reference):
    def review(text):
        attributes = {"verb": "list", "resource": "pods", "fieldSelector": {"rawSelector": text}}
        spec = {"user": "alice", "resourceAttributes": attributes}
        return Request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})

    steps = [review(text) for text in ("a!==b", "a===b", "a!!=b", "a=!b", "a!=\\=b", "!==")]
    assert kubestage.play(steps) == reference.play(steps)
