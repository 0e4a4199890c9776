"""A real API server for a test. See docs/testing.md."""

from kubestage.api.errors import ApiError
from kubestage.testing.client import Client
from kubestage.testing.faults import Fault
from kubestage.testing.nodes import Nodes
from kubestage.testing.redirect import redirect_clients
from kubestage.testing.server import ApiServer
from kubestage.testing.webhooks import LocalWebhooks

__all__ = ["ApiError", "ApiServer", "Client", "Fault", "LocalWebhooks", "Nodes", "redirect_clients"]
