"""The Learner as workers and commands see it: `ask` answers any request, from any thread."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import structs

from filterd import log, metrics
from filterd.config import Settings
from filterd.control import requests
from filterd.control.requests import Reply, Request, Seen
from filterd.errors import FilterdError, NotFound, Refused, Unavailable
from filterd.learner import trial
from filterd.learner.erasure import erase
from filterd.learner.follower import Follower
from filterd.learner.history_writer import TIMEOUT, HistoryWriter
from filterd.learner.maintenance import Maintenance
from filterd.learner.personal import PersonalFollower
from filterd.learner.refit import Refitter
from filterd.learner.reports import ReportPolicy
from filterd.model.counts import Counts
from filterd.policy.personal_table import PersonalTable
from filterd.store import backup, files, location, personal
from filterd.store.ledger import Ledger
from filterd.values import LABELS, Receipt, Scored
from filterd.worker.reader import ReadFailed, note_failure

WRITES = (requests.Learn, requests.Forget, requests.Import, requests.ForgetReports, requests.Remember)
REWRITES = (requests.ForgetPersonal, requests.Erase, requests.Restore)


class Learner:
    def __init__(
        self,
        settings: Settings,
        counts: Counts | None = None,
        collect: Callable[[], list[bytes]] = list,
        ledger: Ledger | None = None,
        table: PersonalTable | None = None,
    ) -> None:
        """Load the counts. The caller holds the state folder's lock. A ledger that is only unavailable is no error."""
        self.settings = settings
        files.delete_abandoned(settings.state)
        self.ledger = ledger or location.open_ledger(settings)
        self.history = location.open_history(settings)
        self.history_writer = (
            HistoryWriter(self.history, collect) if self.history and settings.history.enabled else None
        )
        self.counts = counts or Counts(mixed=settings.learning.mixed_features)
        self.follower = Follower(
            self.ledger, self.counts, settings.state / location.SNAPSHOT, lambda: location.refuse_lost_ledger(settings)
        )
        saved = self.follower.position
        self.policy = ReportPolicy(self.follower, settings)
        self.personal = PersonalFollower(
            self.ledger, table or PersonalTable(), settings.state / location.PERSONAL_SNAPSHOT
        )
        self.maintenance = Maintenance(settings, self.policy, self.history, self.personal)
        self.refitter = Refitter(settings, self.follower, self.history if self.history_writer else None)
        if self.follower.position != saved:  # the snapshot lacks the last fit, as after a crash
            self._refit()

    def reload(self, settings: Settings) -> None:
        self.settings = self.maintenance.settings = self.refitter.settings = self.policy.settings = settings

    def close(self) -> None:
        self.follower.save()  # first, since the history may lie in a database that does not answer
        self.personal.save()
        if self.history_writer:
            self.history_writer.flush()
        if self.history:
            self.history.database.close()
        self.ledger.database.close()

    def ask(self, request: Request[Reply]) -> Reply:
        try:
            reply: Reply = self._answer(request)
        except Unavailable as error:
            if isinstance(request, WRITES):
                metrics.WRITE_FAILURES.inc("ledger")
                log.event("report_failed", cause=str(error), effect="the reporter was told to try again")
            raise
        except Refused:  # a choice is stored all the same
            self._follow_personal()
            raise
        if isinstance(request, WRITES + REWRITES):
            self._follow_personal()
        if isinstance(request, REWRITES):
            self.personal.save()
        self.maintenance.publish()
        return reply

    def _follow_personal(self) -> None:
        with contextlib.suppress(Unavailable):  # the change is committed, and is followed once the ledger is back
            self.personal.follow()

    def _answer(self, request: Request[Any]) -> Any:
        match request:
            case requests.Learn():
                return self._learn(request)
            case requests.Forget():
                receipt = self.policy.forget(request)
                if not request.own_only:
                    self._withdraw(request.id)
                return _logged(receipt, "forgotten", request.reporter.name)
            case requests.Import(name, examples):
                return self.policy.import_(name, examples)
            case requests.NoteFailure(cause, detail):
                return note_failure(ReadFailed(cause, detail), door="import")
            case requests.ListReports(selection, limit):
                found = (each for one in self._by_name(selection) for each in self.ledger.reports(one, limit))
                return sorted(found, key=lambda report: -report.time)[:limit]
            case requests.ForgetReports(selection):
                return self._forget_selected(selection)
            case requests.Refit():
                return self._refit()
            case requests.Remember(entries):
                return self.personal.remember(entries, self.settings.learning.personal_max_age)
            case requests.ListPersonal(person):
                return personal.of_person(self.ledger, person)
            case requests.ForgetPersonal(person, name):
                return personal.forget_person(self.ledger, person, name)
            case requests.GetPersonalTable():
                return self.personal.table.dump()
            case requests.Rebuild():
                with self._rewriting():
                    return self.follower.rebuild()
            case requests.Erase(address, dry_run):
                with self.maintenance.long_job:
                    if self.history_writer:
                        self.history_writer.flush()
                    return erase(address, self.settings, self.refitter, self.history, dry_run=dry_run)
            case requests.Backup(name):
                with self.maintenance.long_job:
                    self.follower.follow()  # which refuses a ledger that is lost
                    return backup.write(self.ledger, self.settings.state / name)
            case requests.Restore(name):
                with backup.opened(self.settings.state / name) as source, self._rewriting():
                    self.ledger.database.check()  # such damage would outlast the restore
                    with self.follower.lock.take():
                        return backup.copy(source, self.ledger)
            case requests.Search():
                return self._seen(self._history_writer().flushed().search(request))
            case requests.CountMatches(search):
                return self._history_writer().history.count_matches(search)
            case requests.Find(id):
                if not (deliveries := self._history_writer().find(id, wait=True)):
                    raise NotFound("no recent message has this id")
                return self._seen(deliveries[:1])[0]
            case requests.Compare(since):
                return trial.compare(self._history_writer().flushed(), self.ledger, since)
            case requests.ListCompared(since):
                return [row[0] for page in self._history_writer().flushed().compared(since) for row in page]
            case requests.GetExamples(times):
                return trial.examples(self._history_writer().history, self.ledger, times)
            case requests.GetActivity(since):
                verdicts = self.history_writer.flushed().count(since) if self.history_writer else {}
                return requests.Activity(verdicts, self.ledger.count(since))
            case requests.GetStatus():
                return self._status()
            case requests.GetCounts():
                with self.follower.lock.take():
                    return bytes(self.counts.buffer)
        raise NotImplementedError(type(request).__name__)

    def _learn(self, request: requests.Learn) -> Receipt:
        try:
            deliveries = self.history_writer.find(request.id, wait=not request.excerpt) if self.history_writer else []
        except FilterdError:
            if not request.excerpt:
                raise
            deliveries = []
        try:
            receipt = self.policy.report(request, deliveries)
            if receipt.changed and deliveries:
                trial.count_report(deliveries[0], request.label)
            return _logged(receipt, request.label, request.reporter.name)
        except Refused:
            self._withdraw(request.id)
            raise

    def _withdraw(self, id: str) -> None:
        """A message whose report was refused or forgotten has not gone unreported."""
        if self.history_writer:
            with contextlib.suppress(FilterdError):  # the history's own alarm says so
                self.history_writer.flush(TIMEOUT)
                self.history_writer.history.withdraw(requests.Selection(), id)

    def _forget_selected(self, selection: requests.Selection) -> int:
        """The silence of the same people in the same time goes with their reports."""
        forgotten = 0
        for one in self._by_name(selection):
            # The history matches a part of an address, so a login that was not asked for would match other people.
            if self.history_writer and one.imported is None and (one == selection or "@" in str(one.reporter)):
                self.history_writer.flushed().withdraw(one)
            forgotten += self.policy.forget_selected(one)
        self._refit()
        return forgotten

    def _by_name(self, selection: requests.Selection) -> list[requests.Selection]:
        """One for each name of the selected reporter."""
        if not (name := selection.reporter):
            return [selection]
        names = dict.fromkeys([name, *self.settings.people.known_as(name)])
        return [structs.replace(selection, reporter=each) for each in names]

    def _refit(self) -> None:
        with contextlib.suppress(FilterdError):  # the daemon tries again by itself, and logs the cause
            self.refitter.run()

    @contextlib.contextmanager
    def _rewriting(self) -> Iterator[None]:
        """For a job that leaves the snapshot behind the horizon."""
        with self.maintenance.long_job:
            yield
            self.follower.follow()
            self._refit()
            self.follower.save()

    def _history_writer(self) -> HistoryWriter:
        if not self.history_writer:
            raise NotFound("the history is turned off")
        return self.history_writer

    def _seen(self, found: list[Scored]) -> list[Seen]:
        reports = self.ledger.reports_of([scored.mail.id for scored in found])
        return [Seen(scored, reports.get(scored.mail.id, [])) for scored in found]

    def _status(self) -> requests.Status:
        path = self.follower.snapshot_path
        return requests.Status(
            reports=dict(zip(LABELS, self.counts.reports, strict=True)),
            needs=dict(zip(LABELS, self.counts.needs, strict=True)),
            ready=self.counts.is_ready,
            database=self.ledger.database.kind,
            ledger_error=self.maintenance.alarm.cause,
            ledger_position=self.follower.position.seq,
            snapshot_age=round(time.time() - path.stat().st_mtime, 1) if path.exists() else None,
            silence=dict(zip(LABELS, self.counts.silent, strict=True)),
        )


def _logged(receipt: Receipt, label: str, reporter: str) -> Receipt:
    if receipt.changed:
        log.event("report", id=receipt.id, label=label, reporter=reporter)
    return receipt
