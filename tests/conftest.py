import contextlib
import itertools

import pytest
from hypothesis import HealthCheck, settings

from tests.support.daemon import Daemon
from tests.support.postgres import postgres

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_system_resolver(monkeypatch):
    """Code that runs in the test's own process with default settings finds no DNS server to ask."""
    monkeypatch.setattr("dns.resolver.BaseResolver.read_resolv_conf", lambda *_: None)


@pytest.fixture
def start_daemon(tmp_path):
    """Starts daemons with the given settings, and stops them after the test."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Daemon(tmp_path / f"daemon{next(numbers)}", **settings))


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture(scope="session")
def postgres_server():
    with postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The `database` setting, once for each kind."""
    return request.getfixturevalue("postgres_server").new_database() if request.param == "postgresql" else None
