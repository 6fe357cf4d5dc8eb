"""From a message to a verdict: the model, the thresholds and the lists. Nothing here does I/O."""

import math

from msgspec import structs

from filterd.config import Settings
from filterd.mail.excerpt import Mail
from filterd.model.calibration import calibrate
from filterd.model.counts import Counts, Tokens
from filterd.model.explain import clues
from filterd.policy.lists import Listing
from filterd.values import Envelope, Explanation, Result, Scored, Verdict

LISTED_SCORE = 100.0  # what SpamAssassin gives for its own lists
MOST_STARS = 50  # as SpamAssassin
NO_ENVELOPE = Envelope("http")


class Scorer:
    def __init__(self, settings: Settings, counts: Counts) -> None:
        self.counts = counts
        self.action = settings.action
        self.only_observes = settings.action == "observe"  # another filter is in charge, and owns the X-Spam fields
        self.thresholds = settings.thresholds
        self.listing = Listing(settings.lists)

    def check(self, mail: Mail, envelope: Envelope = NO_ENVELOPE) -> Result:
        return self._check(mail, self.counts.tokenize(mail.excerpt), envelope)

    def check_all(self, mails: list[Mail]) -> list[Result]:
        """Doing one step for all and then the next takes a sixth less, since its code stays in the CPU's cache."""
        return list(map(self._check, mails, [self.counts.tokenize(mail.excerpt) for mail in mails]))

    def _check(self, mail: Mail, tokens: Tokens, envelope: Envelope = NO_ENVELOPE) -> Result:
        return self.judge(mail.id, self.counts.evidence(tokens), self.listing.match(mail, envelope))

    def judge(self, id: str, evidence: float, listed: str = "") -> Result:
        probability, score = calibrate(evidence, self.counts)
        if listed:
            score = -LISTED_SCORE if listed.startswith("allow") else LISTED_SCORE
        elif not self.counts.is_ready:
            score = min(score, self.thresholds.spam - 0.1)
        # Rounded down before the verdict is taken, so that the one decimal in a header never disagrees with it.
        score = math.floor(score * 10 + 1e-9) / 10
        verdict: Verdict = (
            "spam" if score >= self.thresholds.spam else "unsure" if score >= self.thresholds.unsure else "ham"
        )
        return Result(id, verdict, probability, evidence, score, listed)

    def explain(self, mail: Mail, envelope: Envelope = NO_ENVELOPE) -> Explanation:
        """The verdict that the message would get now, with the clues that add up to its evidence."""
        return Explanation(
            **structs.asdict(self.check(mail, envelope)),
            header=mail.excerpt.header.decode(),
            text=mail.excerpt.text.decode(),
            clues=clues(self.counts, mail.excerpt),
        )

    def rejects(self, scored: Scored) -> bool:
        """Mail to postmaster and abuse always passes (RFC 5321 4.5.1, RFC 2142): it is how mistakes get reported."""
        return (
            self.action == "reject"
            and scored.result.verdict == "spam"
            and scored.result.score >= self.thresholds.reject
            and not any(to.lower().partition("@")[0] in ("postmaster", "abuse") for to in scored.envelope.recipients)
        )

    def fields(self, result: Result) -> list[tuple[str, str]]:
        """The verdict headers, top first, as names and values."""
        if result.verdict == "unscored":
            return [("X-Filterd", "unscored")]
        own = ("X-Filterd", f"{result.verdict}; probability={result.probability:.4f}; id={result.id}")
        if self.only_observes:
            return [own]
        is_spam = result.verdict == "spam"
        status = f"{'Yes' if is_spam else 'No'}, score={result.score:.1f} required={self.thresholds.spam:.1f}"
        fields = [("X-Spam-Status", status), ("X-Spam-Level", "*" * min(int(result.score), MOST_STARS)), own]
        return [("X-Spam-Flag", "YES"), *fields] if is_spam else fields

    def header(self, result: Result) -> bytes:
        """The verdict headers as lines."""
        return "".join([f"{name}: {value}\r\n" for name, value in self.fields(result)]).encode()
