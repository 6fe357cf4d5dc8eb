"""Fixtures for the milter and spamd doors: one trained daemon that has both."""

import pytest

from tests.support.daemon import Daemon
from tests.support.programs import free_port

FORGED = "X-Spam-Flag: NO\r\nx-filterd: ham\r\nX-SPAM-FLAG: NO\r\nX-Spam-Status: No,\r\n\tscore=-9\r\n"
REJECTING = {"action": "reject", "thresholds": {"reject": 5}}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    doors = {door: {"listen": free_port()} for door in ("milter", "spamd")}
    with Daemon(tmp_path_factory.mktemp("trained"), **doors) as daemon:
        yield daemon.train()


@pytest.fixture
def filterd(trained):
    """The trained daemon. Settings that a test reloads are put back after it."""
    settings = trained.settings
    yield trained
    if trained.settings != settings:
        trained.settings = {}
        trained.reload(**settings)
