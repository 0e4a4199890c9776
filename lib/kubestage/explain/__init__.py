"""The client's side of `kubestage why` and `kubestage who-can`."""

EXPLAIN_HEADER = "X-Kubestage-Explain"
TRACE_HEADER = "X-Kubestage-Trace"
MEDIA_TYPE = "application/vnd.kubestage.explanation+json"
