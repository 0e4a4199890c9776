"""The client's side of `kubestage why`, `who-can`, `top` and `encryption`."""

EXPLAIN_HEADER = "X-Kubestage-Explain"
TRACE_HEADER = "X-Kubestage-Trace"
MEDIA_TYPE = "application/vnd.kubestage.explanation+json"
TOP_PATH = "/debug/top"
ENCRYPTION_PATH = "/debug/encryption"
