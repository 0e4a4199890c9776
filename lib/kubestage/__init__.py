"""What the stages share: API machinery, RPC, telemetry, configuration and the command line."""

__version__ = "0.1.0"
