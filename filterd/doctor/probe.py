"""Connections to the addresses in the settings. The doctor makes no others."""

import contextlib
import smtplib
import socket
from collections.abc import Iterator

from filterd.config import Settings
from filterd.config.smtp import Smtp
from filterd.config.types import Address, is_among
from filterd.control.client import connect_if_running
from filterd.doors.smtp import client

TIMEOUT = 10  # seconds; Postfix's postscreen keeps a new client waiting for 6
EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # each with the address at which this host reaches it


def connect(address: Address) -> socket.socket:
    if not address.path:
        return socket.create_connection((EVERYWHERE.get(address.host, address.host), address.port), TIMEOUT)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT)
        connection.connect(address.path)
        return connection.dup()


def answers(address: Address) -> bool:
    with contextlib.suppress(OSError), connect(address):
        return True
    return False


def is_running(settings: Settings) -> bool:
    if learner := connect_if_running(settings.state):
        learner.close()
    return learner is not None


@contextlib.contextmanager
def listener(smtp: Smtp) -> Iterator[smtplib.SMTP]:
    """A session with whatever listens at `smtp.listen`, once both sides have said hello."""
    kind = smtplib.LMTP if smtp.protocol == "lmtp" else smtplib.SMTP
    with kind(local_hostname=smtp.name) as session:
        session.sock = connect(smtp.listen)
        ours, theirs = client.endpoint(session.sock.getsockname()), client.endpoint(session.sock.getpeername())
        if is_among(ours[0] or "127.0.0.1", smtp.proxy_from):
            session.send(client.proxy_header("proxy_v1", ours, theirs))
        session.getreply()
        session.ehlo_or_helo_if_needed()
        yield session
