"""An import: stored mail is read in other processes, and learned here in shuffled batches.

Only a few batches are in memory at once. Each is a commit, so an import that is cut short can simply be run again.
"""

import contextlib
import fcntl
import math
import multiprocessing
import os
import random
import signal
import time
from collections.abc import Iterable, Iterator
from multiprocessing.connection import Connection

import msgspec

from filterd.background import batched, giving_way
from filterd.config.treatment import Thresholds
from filterd.control.client import Asker
from filterd.control.requests import Example, GetStatus, Import, NoteFailure, Remember
from filterd.errors import FilterdError
from filterd.mail.excerpt import Mail
from filterd.mailboxes import Stored, Unreadable
from filterd.mailboxes.walk import Skip
from filterd.policy.correspondents import entries_of
from filterd.policy.scorer import NO_ENVELOPE, Scorer
from filterd.values import LABELS, Label, PersonalEntry, Scored
from filterd.worker.reader import Reader, ReadFailed, read_mail

BATCH = 100  # a user's report may wait for one batch, and 250 measured no faster
MOST_READERS = 4  # more would only wait for the Learner
GROWTH = 1.05  # of the ledger between rebuilds, so that many small imports cost no more than twenty large ones


class Batch(msgspec.Struct):
    examples: list[Example]
    unreadable: list[str]
    failures: list[NoteFailure]


class Tally(msgspec.Struct):
    """What has become of the messages of one class."""

    learned: int = 0
    known: int = 0  # learned before, or reported by someone
    tested: int = 0  # scored by a model that was ready, just before it learned them
    wrong: int = 0  # of those: ham flagged, or spam missed


class Importer:
    def __init__(self, name: str, thresholds: Thresholds) -> None:
        self.name, self.thresholds = name, thresholds
        self.tallies = {label: Tally() for label in LABELS}
        self.labels: dict[str, Label] = {}

    def learn(self, learner: Asker, examples: list[Example]) -> None:
        """A message that lies both in Junk and elsewhere is spam, since someone has put a copy there."""
        fresh = []
        for example in examples:
            if self.labels.get(example.id) in (example.label, "spam"):
                self.tallies[example.label].known += 1
            else:
                self.labels[example.id] = example.label
                fresh.append(example)
        for example, outcome in zip(fresh, learner.ask(Import(self.name, fresh)), strict=True):
            tally = self.tallies[example.label]
            tally.learned += outcome.changed
            tally.known += not outcome.changed
            if outcome.score is not None:
                tally.tested += 1
                tally.wrong += (outcome.score >= self.thresholds.spam) != (example.label == "spam")

    def needs_rebuild(self, learner: Asker) -> bool:
        """Whether enough has been added, after other reports, for their order to matter."""
        reports = learner.ask(GetStatus()).reports.values()
        total, others = sum(reports), sum(reports) - len(self.labels)
        if others <= 0 or not all(reports) or not any(tally.learned for tally in self.tallies.values()):
            return False
        return int(math.log(total, GROWTH)) > int(math.log(others, GROWTH))


@contextlib.contextmanager
def batches(messages: list[Stored]) -> Iterator[Iterator[Batch]]:
    """Enter this before taking the state folder's lock, which the readers must not inherit."""
    random.Random(0).shuffle(messages)
    work = list(batched(messages, BATCH))
    count = min(MOST_READERS, len(work), len(os.sched_getaffinity(0)))
    context, pipes, readers = multiprocessing.get_context("fork"), list[Connection](), []
    guarded = Reader()  # made here, so that all share its quarantine
    for number in range(count):
        receiving, sending = context.Pipe(duplex=False)
        # Room for whole batches, so that the Learner never waits for a reader to wake.
        with contextlib.suppress(OSError):
            fcntl.fcntl(sending, fcntl.F_SETPIPE_SZ, 1024**2)
        pipes.append(receiving)
        readers.append(context.Process(target=_read, args=(guarded, work[number::count], sending, pipes)))
        readers[-1].start()
        sending.close()
    try:
        yield (_receive(pipes[number % count]) for number in range(len(work)))
    finally:
        for reader, pipe in zip(readers, pipes, strict=True):
            reader.kill()
            reader.join()
            pipe.close()


def _receive(pipe: Connection) -> Batch:
    try:
        return msgspec.msgpack.decode(pipe.recv_bytes(), type=Batch)
    except (EOFError, OSError):
        raise FilterdError("the process that reads the mail has died; what was learned so far is kept") from None


def _read(reader: Reader, share: Iterable[list[Stored]], pipe: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(10)  # live mail and the Learner come first
    for end in inherited:
        end.close()  # so that it ends with a broken pipe if the command is killed
    with contextlib.suppress(BrokenPipeError):
        for messages in share:
            batch = Batch([], [], [])
            for stored in giving_way(messages):
                try:
                    batch.examples.append(_example(reader, stored))
                except Unreadable as error:
                    batch.unreadable.append(str(error).encode(errors="backslashreplace").decode())
                    if isinstance(failure := error.__cause__, ReadFailed):
                        batch.failures.append(NoteFailure(failure.cause, failure.detail))
            pipe.send_bytes(msgspec.msgpack.encode(batch))


def note_sent(learner: Asker, scorer: Scorer, messages: list[Stored], skip: Skip) -> None:
    """Store the correspondents in sent mail. A file does not say whose it is, so its From field must."""
    now, entries = time.time(), list[PersonalEntry]()
    with contextlib.closing(Reader()) as reader:
        for stored in giving_way(messages):
            if (sent_at := min(stored.arrival(), now)) < now - scorer.settings.learning.personal_max_age:
                continue
            try:
                mail = _mail(reader, stored, raw := stored.read())
            except Unreadable as error:
                skip(error)
                continue
            if login := stored.login or mail.author:
                scored = Scored(int(sent_at * 1e9), NO_ENVELOPE, mail, scorer.by_model(mail))
                entries += entries_of(scorer.settings, login, raw, scored)
    entries.sort(key=lambda entry: entry.time)
    for batch in batched(entries, BATCH):
        learner.ask(Remember(batch))


def _mail(reader: Reader, stored: Stored, raw: bytes) -> Mail:
    try:
        return reader.run(read_mail, raw)
    except ReadFailed as failure:
        raise Unreadable.because(stored.name, failure) from failure


def _example(reader: Reader, stored: Stored) -> Example:
    mail = _mail(reader, stored, stored.read())
    if mail.is_empty:
        raise Unreadable.because(stored.name, "it has no header and no text")
    return Example(mail.id, "spam" if stored.kind == "spam" else "ham", mail.excerpt)
