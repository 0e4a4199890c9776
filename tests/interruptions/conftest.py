import pytest

from tests.interruptions.subject import running_subject


@pytest.fixture(scope="package")
def subject():
    with running_subject() as subject:
        yield subject
