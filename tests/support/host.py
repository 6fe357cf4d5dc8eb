"""A Learner in the test's own process."""

import contextlib
import time
from pathlib import Path

import msgspec

from filterd.config import Settings
from filterd.control import requests
from filterd.control.client import Client
from filterd.learner.follower import Follower
from filterd.learner.refit import Refitter
from filterd.learner.service import Learner
from filterd.mail.read import read
from filterd.model.calibration import Calibration
from filterd.model.counts import Counts
from filterd.model.fit import Fit
from filterd.store import history
from filterd.values import ADMIN, Envelope, Result, Scored
from tests.support import mail


class Host:
    def __init__(self, state, **settings):
        state.mkdir(exist_ok=True)
        given = msgspec.convert(settings, Settings, dec_hook=lambda kind, value: kind(value))
        self.settings, self.scored = msgspec.structs.replace(given, state=state), []
        self.start()

    def start(self):
        self.learner = Learner(self.settings, collect=self._collect)
        self.ask, self.counts, self.ledger = self.learner.ask, self.learner.counts, self.learner.ledger

    def crash(self):
        """Lose all that is not on disk, and start again."""
        self.ledger.database.close()
        self.start()

    def close(self):
        self.learner.close()

    def _collect(self):
        scored, self.scored = self.scored, []
        return scored

    def score(self, raw, verdict="ham", sender="", recipients=(), age=0):
        """Put a message in the history, as a worker does."""
        read_ = read(raw)
        envelope, result = Envelope("smtp", "192.0.2.1", sender, recipients), Result(read_.id, verdict, 0.5, 0.0, 0.0)
        self.scored.append(history.encode(Scored(time.time_ns() - age * 10**9, envelope, read_, result)))
        return read_.id

    def report(self, raw, label, reporter=ADMIN):
        read_ = read(raw)
        return self.ask(requests.Learn(read_.id, label, reporter, read_.excerpt))

    def forget(self, raw, reporter=ADMIN):
        return self.ask(requests.Forget(read(raw).id, reporter))

    def import_(self, labelled, name="first"):
        examples = [requests.Example(read(raw).id, label, read(raw).excerpt) for raw, label in labelled]
        return self.ask(requests.Import(name, examples))

    def train(self, each=30):
        self.import_(pair for n in range(each) for pair in [(mail.ham(f"t{n}"), "ham"), (mail.spam(f"t{n}"), "spam")])
        return self

    def reports(self, **selection):
        return self.ask(requests.ListReports(requests.Selection(**selection), 10**6))

    def labels(self):
        return {report.id: report.label for report in self.reports()}

    def evidence(self, raw):
        return self.counts.evidence(self.counts.tokenize(read(raw).excerpt))

    def fingerprint(self):
        """Of the counts with the last fit taken out again, exactly. They must then be the plain sum of the reports."""
        counts, fitted = Counts(bytearray(self.counts.buffer)), self.learner.follower.fitted
        table = counts.table.without(counts.silence)
        for entry in self.ledger.entries(list(fitted)):
            bag, is_spam = counts.tokenize(entry.excerpt).bag, entry.report.label == "spam"
            table.reweigh(bag, is_spam, fitted[entry.seq], entry.report.weight)
        counts.adopt(Fit(table, Calibration(), [], []))
        return fingerprint(counts.buffer)

    def settled(self):
        """The fingerprint of the counts themselves, once they are fitted to all that has happened."""
        self.learner.history_writer.flush()
        self.learner.maintenance.follow()
        self.learner.refitter.run()
        return fingerprint(self.counts.buffer)


def fingerprint(counts):
    """Stands for the counts in an assertion, where a failure would otherwise print them all."""
    return hash(bytes(counts))


def replayed(ledger):
    """The fingerprint of the plain sum of the live reports."""
    counts = Counts()
    for entry in ledger.live(ledger.head()):
        counts.add(counts.tokenize(entry.excerpt), entry.report.label == "spam", entry.report.weight)
    return fingerprint(counts.buffer)


def refitted(ledger):
    """The fingerprint of the counts at which a host with no silent mail must arrive."""
    follower = Follower(ledger, Counts(), Path("/nonexistent"), lambda: None)
    follower.follow()
    Refitter(Settings(), follower, None).run()
    return fingerprint(follower.counts.buffer)


def counts_of(daemon):
    """The fingerprint of a running daemon's counts."""
    with contextlib.closing(Client(daemon.state)) as client:
        return fingerprint(client.ask(requests.GetCounts()))
