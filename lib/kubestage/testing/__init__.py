"""A real API server inside a test's own process. See docs/testing.md."""

from kubestage.api.errors import ApiError
from kubestage.testing.client import Client
from kubestage.testing.faults import Fault
from kubestage.testing.redirect import redirect_clients
from kubestage.testing.server import ApiServer

__all__ = ["ApiError", "ApiServer", "Client", "Fault", "redirect_clients"]
