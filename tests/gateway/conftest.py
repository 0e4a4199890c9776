from contextlib import ExitStack

import pytest

from tests.gateway.extra import running_gateway


@pytest.fixture
def gateway_with(kubestage):
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            running_gateway(kubestage, *flags, **options)
        )
