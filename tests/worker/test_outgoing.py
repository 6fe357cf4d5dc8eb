import os
import time

from filterd.config import Settings
from filterd.mail.read import read
from filterd.policy.decision import decide_outgoing
from filterd.values import Envelope, Result, Scored
from filterd.worker.outgoing import SpamRuns
from tests.support.mail import spam

SPAM = Scored(0, Envelope("milter"), read(spam()), Result("id", "spam", 1.0, 9.0, 50.0))


def test_the_workers_count_together_and_a_run_ends_with_its_window(monkeypatch):
    settings, runs = Settings(), SpamRuns(2)
    if not (pid := os.fork()):
        runs.worker = 1
        os._exit(sum(runs.add(settings, "ann", SPAM) for _ in range(4)))
    assert os.waitpid(pid, 0)[1] == 0
    assert runs.add(settings, "ann", SPAM)
    later = time.monotonic() + settings.outgoing.window
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert not runs.add(settings, "ann", SPAM)


def test_by_default_a_run_is_not_held_up():
    assert decide_outgoing(Settings(action="reject"), SPAM, "ann", is_in_run=True).action == "accept"
