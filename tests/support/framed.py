"""For the milter and spamd doors: a trained daemon that has both, and mail servers with the shipped set-ups."""

import contextlib
import smtplib
from email.parser import BytesHeaderParser

import pytest

from tests.support.daemon import Daemon
from tests.support.exim import Exim
from tests.support.postfix import Postfix, shipped
from tests.support.programs import free_port

FORGED = "X-Spam-Flag: NO\r\nx-filterd: ham\r\nX-SPAM-FLAG: NO\r\nX-Spam-Status: No,\r\n\tscore=-9\r\n"
REJECTING = {"action": "reject", "thresholds": {"reject": 5}}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    doors = {door: {"listen": free_port()} for door in ("milter", "spamd", "rspamd")}
    with Daemon(tmp_path_factory.mktemp("trained"), **doors) as daemon:
        yield daemon.train()


@pytest.fixture
def filterd(trained):
    """The trained daemon, settled. Settings that a test reloads are put back after it."""
    settings = trained.settings
    yield trained.settle()
    if trained.settings != settings:
        trained.settings = {}
        trained.reload(**settings)


def postfix_with(port, main=""):
    """Postfix with the shipped milter set-up."""
    return Postfix(shipped("postfix/milter.cf").replace("11381", str(port)) + main)


def exim_with(port, main=""):
    """Exim with the shipped spamd set-up."""
    return Exim(f"spamd_address = 127.0.0.1 {port}\n{main}", shipped("exim/spamd.acl"))


def smtp(port):
    return smtplib.SMTP("127.0.0.1", port, "client.example.org", timeout=30)


def deliver(server, raw, user="alice", client=None):
    """Send a message, and give the copy that reaches the mailbox."""
    before = server.delivered(user, 0)
    with contextlib.nullcontext(client) if client else smtp(server.port) as client:
        client.sendmail("sender@example.org", [f"{user}@example.com"], raw)
    (copy,) = set(server.delivered(user, len(before) + 1)) - set(before)
    return copy


def verdict_fields(raw):
    """The names and values of all fields that look like a verdict, top first."""
    fields = BytesHeaderParser().parsebytes(raw).items()
    return [(name, value) for name, value in fields if name.lower().startswith(("x-spam", "x-filterd"))]
