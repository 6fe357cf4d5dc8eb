"""What stands behind every door of a worker: the Scorer, the way to the Learner, the limits and the log line.

A door calls `check` with what it knows, carries out the Decision, and calls `finish` with the message's fate.
`settings` and `tls` are replaced by a reload, so a door reads them when it needs them and does not keep them.
"""

import asyncio
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from msgspec import structs

from filterd import log, metrics
from filterd.config import Settings
from filterd.config.tls import Tls
from filterd.control.async_client import AsyncClient
from filterd.control.requests import Remember, Reply, Request, report_of
from filterd.errors import Unavailable
from filterd.mail.excerpt import Mail
from filterd.mail.stamp import stamp
from filterd.model.counts import Counts
from filterd.policy.correspondents import entries_of
from filterd.policy.decision import Arrival, Decision, decide, decide_copy, decide_outgoing, verdict_in_charge
from filterd.policy.personal_table import PersonalTable
from filterd.policy.report_addresses import label_of, without_secrets
from filterd.policy.scorer import NO_ENVELOPE, Scorer
from filterd.values import (
    UNREAD,
    UNSCORED,
    Action,
    Envelope,
    Explanation,
    Fate,
    Label,
    Outcome,
    Receipt,
    Replier,
    Reporter,
    Scored,
)
from filterd.worker.attempts import Attempts
from filterd.worker.budget import Budget
from filterd.worker.entry_writer import EntryWriter
from filterd.worker.outgoing import SpamRuns
from filterd.worker.proof import Prover
from filterd.worker.reader import INLINE_SIZE, InlineReader, Reader, ReadFailed, note_failure, read_mail
from filterd.worker.throttle import Throttle

LARGE = 256 * 1024  # going through more than this would hold up the other connections for over a millisecond
READERS = 2  # processes, so that a message that hangs one holds up no other
READER_TIMEOUT = 20  # seconds, with the wait for a free one, and within the time that a stop allows
PLAIN_ARRIVAL = Arrival()

Value = TypeVar("Value")


class Core:
    def __init__(self, settings: Settings, counts: Counts, learner: AsyncClient) -> None:
        self.counts, self.personal = counts, PersonalTable()
        self._learner, self._entries = learner, EntryWriter(learner)
        self.budget = Budget(settings.limits)
        self.throttle = Throttle()
        self.remember: Callable[[Scored | Outcome], None] = lambda item: None  # the daemon leads this to the history
        self.attempts = Attempts(lambda attempt: self.remember(attempt))
        self.reader = Reader()
        self.prover = Prover(settings.proof)
        self.spam_runs = SpamRuns(settings.workers)
        self.inline: InlineReader | None = None  # the daemon gives each worker one
        self._threads = ThreadPoolExecutor(READERS)
        self.reload(settings)

    def reload(self, settings: Settings) -> None:
        """Take the new settings whole, or raise FilterdError and keep the old."""
        self.tls, self._scorer = Tls(settings.smtp), Scorer(settings, self.counts, self.personal)
        self.settings, self.budget.limits = settings, settings.limits
        self.prover.reload(settings.proof)

    async def parse(self, parse: Callable[[bytes], Value], raw: bytes, **logged: str) -> Value:
        """`parse(raw)` in a reading process. Raises ReadFailed, which is for good, or Unavailable."""
        try:
            async with asyncio.timeout(READER_TIMEOUT):
                return await asyncio.get_running_loop().run_in_executor(self._threads, self.reader.run, parse, raw)
        except TimeoutError:
            raise Unavailable("too many messages wait to be read; try again") from None
        except ReadFailed as failure:
            note_failure(failure, **logged)
            raise

    async def read(self, raw: bytes) -> Mail:
        return await self.parse(read_mail, raw)

    async def _read_quickly(self, raw: bytes) -> Mail:
        if len(raw) < LARGE:
            self.throttle.last_small = time.perf_counter()
        is_easy = len(raw) <= INLINE_SIZE and raw not in self.reader.quarantine
        return (self.inline.read(raw) if self.inline and is_easy else None) or await self.read(raw)

    async def check(self, raw: bytes, envelope: Envelope, arrival: Arrival = PLAIN_ARRIVAL) -> Decision:
        """Score a message, put it in the history and decide on it. A fault in scoring makes it `unscored`."""
        if arrival.login:
            return await self._check_outgoing(raw, envelope, arrival.login)
        started, waited = time.perf_counter(), 0.0
        try:
            masked, envelope = without_secrets(raw, envelope, self.settings.feedback)
            mail = await self._read_quickly(masked)
            result, if_proven = self._scorer.outcomes(mail, envelope)
            if if_proven:
                asked = time.perf_counter()
                envelope = await self._with_proof(raw, mail, envelope, arrival)
                result, waited = if_proven if envelope.is_proven else result, time.perf_counter() - asked
            if other := verdict_in_charge(self.settings, raw, envelope):
                metrics.TRIAL_MESSAGES.inc(other, result.verdict)
            untrained = bool(other) and not self.counts.is_ready
            scored = Scored(time.time_ns(), envelope, mail, result, other=other, untrained=untrained)
            self.remember(scored)
            metrics.SCORES.observe(scored.result.score)
            if result.personal:
                metrics.PERSONAL.inc(result.verdict)
        except Exception as error:
            scored = _unscored(envelope, error)
        metrics.MESSAGES.inc(envelope.door, scored.result.verdict)
        metrics.SCORING.observe(time.perf_counter() - started - waited)
        decision = decide(self.settings, scored, arrival)
        if decision.withheld:
            _log_once_that_spam_is_only_tagged(decision.withheld)
        return decision

    async def copies(self, raw: bytes, scored: Scored, arrival: Arrival, stamped: str = "") -> list[Decision]:
        """How to stamp each recipient's own copy. It logs those whose verdict is not the one logged or `stamped`."""
        mail, shared = scored.mail, scored.result
        evidence = self._scorer.evidence(mail) if shared.personal else shared.evidence
        envelopes = [structs.replace(scored.envelope, recipients=(to,)) for to in scored.envelope.recipients]
        outcomes = [self._scorer.outcomes(mail, envelope, evidence) for envelope in envelopes]
        is_asked = any(if_proven for _, if_proven in outcomes)
        is_proven = is_asked and (await self._with_proof(raw, mail, scored.envelope, arrival)).is_proven
        decisions = []
        for envelope, (unproven, if_proven) in zip(envelopes, outcomes, strict=True):
            result = if_proven if if_proven and is_proven else unproven
            decisions.append(decide_copy(self.settings, Scored(scored.time, envelope, mail, result)))
            if result.verdict != (stamped or shared.verdict):
                own = {"verdict": result.verdict, "score": result.score, "cause": result.personal or result.listed}
                log.event("copy", id=result.id, recipient=envelope.recipients[0], **own)
        return decisions

    async def check_again(self, raw: bytes, envelope: Envelope, stamped: str) -> list[Decision]:
        """The `copies` of a message that has been through `check`, or none if it cannot be scored."""
        try:
            masked, envelope = without_secrets(raw, envelope, self.settings.feedback)
            mail = await self._read_quickly(masked)
        except (ReadFailed, Unavailable):
            return []
        scored = Scored(time.time_ns(), envelope, mail, self._scorer.check(mail))
        return await self.copies(raw, scored, PLAIN_ARRIVAL, stamped)

    async def _with_proof(self, raw: bytes, mail: Mail, envelope: Envelope, arrival: Arrival) -> Envelope:
        origin = envelope.client if arrival.origin is None else arrival.origin
        return structs.replace(envelope, is_proven=await self.prover.proves(raw, mail.author, origin, envelope.sender))

    async def _check_outgoing(self, raw: bytes, envelope: Envelope, login: str) -> Decision:
        """The model alone judges it, since a list must not hide a stolen account. The history never sees it."""
        try:
            raw, envelope = without_secrets(raw, envelope, self.settings.feedback)
            mail = await self._read_quickly(raw)
            scored = Scored(time.time_ns(), envelope, mail, self._scorer.by_model(mail))
        except Exception as error:
            scored = _unscored(envelope, error)
        is_in_run = self.spam_runs.add(self.settings, login, scored)
        if envelope.sender and not is_in_run:  # a bounce has no sender
            self._entries.add(entries_of(self.settings, login, raw, scored))
        return decide_outgoing(self.settings, scored, login, is_in_run)

    async def note_sent(self, raw: bytes, login: str, sent_at: float) -> None:
        """Take the correspondents from a message in this user's Sent folder. Raises as `ask` and `parse` do."""
        mail = await self.read(raw)
        scored = Scored(int(sent_at * 1e9), NO_ENVELOPE, mail, self._scorer.by_model(mail))
        await self.ask(Remember(entries_of(self.settings, login, raw, scored)))

    async def add_trace(self, raw: bytes, received: bytes) -> bytes:
        """The message below a Received field, without the X-Filterd fields that it came with."""
        return b"".join(await off_loop_if_large(lambda raw: stamp(raw, received, own_only=True), raw))

    def report_label(self, recipient: str) -> Label | None:
        """What mail to this address teaches, if it is a report address."""
        return label_of(recipient, self.settings.feedback)

    async def explain(self, mail: Mail, envelope: Envelope, raw: bytes = b"") -> Explanation:
        """Given the message itself, it checks the proof as `check` would. From the history, the envelope says."""
        if raw and self._scorer.outcomes(mail, envelope)[1]:
            envelope = await self._with_proof(raw, mail, envelope, PLAIN_ARRIVAL)
        return await asyncio.to_thread(self._scorer.explain, mail, envelope)

    def finish(self, decision: Decision, fate: Fate = "scanned", reply: str = "", by: Replier = "filterd") -> None:
        """Record what became of a message, and write its one log line."""
        scored = decision.scored
        envelope, result = scored.envelope, scored.result
        if decision.login:
            account = {"login": decision.login, "client": envelope.client, "sender": envelope.sender}
            verdict = {"verdict": result.verdict, "score": result.score, "reply": reply}
            log.event("outgoing", **account, recipients=len(envelope.recipients), **verdict)
            return
        if fate != "scanned":
            outcome = Outcome(scored.time, fate, reply, by)
            self.remember(structs.replace(scored, **outcome._asdict()) if scored.mail is UNREAD else outcome)
        if fate == "delivered":
            metrics.DELIVERED.inc(result.verdict)
        elif fate == "refused" and decision.refusal == "spam":
            metrics.REJECTED.inc()
        log.event(
            "message",
            id=result.id,
            door=envelope.door,
            client=envelope.client,
            sender=envelope.sender,
            recipients=",".join(envelope.recipients),
            message_id=scored.mail.message_id,
            verdict=result.verdict,
            score=result.score,
            fate=fate,
            reply=reply,
        )

    def turn_away(self, envelope: Envelope, reply: str, by: Replier, earlier: list[Scored] | None = None) -> None:
        """Record mail that was refused or deferred before it could be scored."""
        said, envelope = without_secrets(reply.encode(errors="replace"), envelope, self.settings.feedback)
        self.attempts.record(envelope, said.decode(), by, earlier)

    async def ask(self, request: Request[Reply]) -> Reply:
        """Hand a request to the Learner. Raises a FilterdError; `Unavailable` means that it is worth repeating."""
        return await self._learner.ask(request)

    async def report(self, raw: bytes, action: Action, reporter: Reporter) -> Receipt:
        """Learn a message, take its report back, or forget it. Raises as `ask` and `parse` do."""
        made = time.monotonic()  # before the reading, in which a later report may overtake this one
        raw, _ = without_secrets(raw, NO_ENVELOPE, self.settings.feedback)  # so that it reads as it was scored
        mail = await self.parse(read_mail, raw, reporter=reporter.name)
        return await self.ask(structs.replace(report_of(mail, action, reporter), made=made))


async def off_loop_if_large(edit: Callable[[bytes], Value], raw: bytes) -> Value:
    """A large message may be all header, and to search that would hold up the other connections."""
    return edit(raw) if len(raw) < LARGE else await asyncio.to_thread(edit, raw)


def _unscored(envelope: Envelope, error: Exception) -> Scored:
    if not isinstance(error, ReadFailed):
        log.fault("a message passes unscored", error)
    return Scored(time.time_ns(), envelope, UNREAD, UNSCORED)


@functools.cache
def _log_once_that_spam_is_only_tagged(sign: str) -> None:
    log.event("reject_withheld", cause=sign, effect="such spam is tagged, since a refusal would become a bounce")
