"""Faults of filterd's own, put into a door that runs in this process."""

import asyncio
import os
import socket

import pytest
import uvloop

from filterd.config import Settings
from filterd.doors import milter, spamd
from filterd.model.counts import Counts
from filterd.policy.decision import Decision
from filterd.policy.scorer import Scorer
from filterd.worker.core import Core
from tests.support import clients, mail
from tests.support.framed import FORGED


def through(door, ask):
    async def main():
        core, listener = Core(Settings(action="reject"), Counts(), None), socket.create_server(("127.0.0.1", 0))
        try:
            async with door.serve(core, listener):
                return await asyncio.to_thread(ask, listener.getsockname()[1])
        finally:
            assert (core.budget.buffered, core.budget.connections) == (0, 0)

    return uvloop.run(main())


def ask_milter(port):
    with clients.Milter(port) as client:
        return client.check(mail.spam(fields=FORGED))


def ask_spamd(port):
    return clients.spamd(port, mail.spam(fields=FORGED), "PROCESS")


def test_after_a_fault_in_scoring_mail_passes_unscored_without_forged_fields(monkeypatch):
    monkeypatch.setattr(Scorer, "evidence", lambda *_: 1 / 0)
    refusal, added, removed = through(milter, ask_milter)
    assert (refusal, added, len(removed)) == ("", [("X-Filterd", "unscored")], 4)
    reply = through(spamd, ask_spamd)
    assert (reply.is_spam, reply.body) == (False, b"X-Filterd: unscored\r\n" + mail.spam())


def test_any_other_fault_is_logged_and_is_no_permanent_refusal(monkeypatch, capfd):
    monkeypatch.setattr(Decision, "fields", property(lambda _: 1 / 0))
    with pytest.raises(ConnectionError):  # the mail server then takes its default action
        through(milter, ask_milter)
    assert through(spamd, ask_spamd).code == os.EX_TEMPFAIL
    assert capfd.readouterr().err.count('fault what="a request failed"') == 2
