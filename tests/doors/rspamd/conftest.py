import pytest

from tests.support.framed import filterd, trained  # noqa: F401


@pytest.fixture(scope="module")
def port(trained):  # noqa: F811
    trained.run("rebuild", check=True)  # or a refit could move a score between two calls
    return trained.settings["rspamd"]["listen"]
