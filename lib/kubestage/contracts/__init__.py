"""Each stage's methods: the messages of `proto/`, with who may call and what may be retried."""

EVERY_OTHER_STAGE = ("gateway", "authn", "authz", "admission", "aggregator-proxy")
