import pytest

from tests.support.framed import filterd, trained  # noqa: F401


@pytest.fixture(scope="module")
def port(trained):  # noqa: F811
    return trained.settings["rspamd"]["listen"]
