import contextlib

import pytest

from tests.support.host import Host


@pytest.fixture
def start_host(tmp_path, database):
    """Every test of the Learner runs on SQLite and on PostgreSQL."""
    with contextlib.ExitStack() as stack:
        yield lambda name="state", **settings: stack.enter_context(
            contextlib.closing(Host(tmp_path / name, **{"database": database} | settings))
        )


@pytest.fixture
def host(start_host):
    return start_host()
