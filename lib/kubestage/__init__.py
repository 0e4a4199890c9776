"""What the stages share: API machinery, RPC, telemetry, configuration and the command line."""

__version__ = "0.2.0"

STAGES = ("gateway", "authn", "authz", "admission", "registry", "aggregator-proxy")
