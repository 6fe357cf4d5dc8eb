"""From a message to a verdict: the model, the thresholds, the lists and the recipient's choices. No I/O."""

import math

from msgspec import structs

from filterd.config import Settings
from filterd.config.treatment import Thresholds
from filterd.mail.excerpt import Mail
from filterd.model.calibration import POINTS
from filterd.model.counts import Counts
from filterd.model.explain import clues, from_silence
from filterd.policy.choices import personal_clue
from filterd.policy.lists import Listing
from filterd.policy.personal_table import PersonalTable
from filterd.policy.proof import Proof, known_proof
from filterd.values import Clue, Envelope, Explanation, Result, Verdict

LISTED_SCORE = 100.0  # what SpamAssassin gives for its own lists
NO_ENVELOPE = Envelope("http")


class Scorer:
    def __init__(self, settings: Settings, counts: Counts, personal: PersonalTable | None = None) -> None:
        self.personal = personal or PersonalTable()
        self.counts = counts
        self.settings = settings
        self.listing = Listing(settings.lists)

    def evidence(self, mail: Mail) -> float:
        return self.counts.evidence(self.counts.tokenize(mail.excerpt))

    def check(self, mail: Mail, envelope: Envelope = NO_ENVELOPE) -> Result:
        return self.outcomes(mail, envelope)[0]

    def by_model(self, mail: Mail) -> Result:
        """With no list and no choice, as for a user's own mail."""
        return self.judge(mail.id, self.evidence(mail))

    def outcomes(self, mail: Mail, envelope: Envelope, evidence: float | None = None) -> tuple[Result, Result | None]:
        """The result by what is known of the sender, and the one with proof, if that would change the mail's fate."""
        evidence = self.evidence(mail) if evidence is None else evidence
        proof = known_proof(self.settings.lists, mail, envelope)
        result = self.judge_mail(mail, envelope, evidence, proof)
        if not proof.is_wanted:
            return result, None
        proven = self.judge_mail(mail, envelope, evidence, Proof(True))
        action, thresholds = self.settings.treatment(envelope.recipients)
        escapes_refusal = action == "reject" and proven.score < thresholds.reject <= result.score
        return result, proven if proven.verdict != result.verdict or escapes_refusal else None

    def judge_mail(self, mail: Mail, envelope: Envelope, evidence: float, proof: Proof) -> Result:
        """A copy gets the mildest of its recipients' own results, so that nobody loses mail to another's choice."""
        thresholds = self.settings.treatment(envelope.recipients).thresholds
        result = self._shared_result(mail, envelope, evidence, proof, thresholds)
        if result.listed or self.personal.is_empty or not envelope.recipients:
            return result
        people, is_ready = map(self.settings.people.names, envelope.recipients), self.counts.is_ready
        own = (personal_clue(self.personal, names, mail, result.score, thresholds, proof, is_ready) for names in people)
        if not (clue := min(own, key=lambda clue: clue.score if clue else result.score)):
            return result
        score = math.ceil(clue.score * 10 - 1e-9) / 10  # up, so that it reaches a threshold such as 5.05
        evidence += (score - result.score) / POINTS
        probability, verdict = self.counts.calibrate(evidence)[0], _verdict(score, thresholds)
        return structs.replace(
            result, verdict=verdict, probability=probability, evidence=evidence, score=score, personal=clue.text
        )

    def _shared_result(
        self, mail: Mail, envelope: Envelope, evidence: float, proof: Proof, thresholds: Thresholds
    ) -> Result:
        result = self.judge(mail.id, evidence, self.listing.match(mail, envelope, proof), thresholds)
        if result.score < thresholds.reject or result.listed or not (scripts := self.counts.new_scripts(mail.excerpt)):
            return result
        # With no ham in a script, all of its words speak for spam. The score is held down for clients that go by it.
        score = min(result.score, max(round(thresholds.reject - 0.1, 1), thresholds.spam))
        return structs.replace(result, score=score, new_script=scripts[0].lower())

    def judge(self, id: str, evidence: float, listed: str = "", thresholds: Thresholds | None = None) -> Result:
        thresholds = thresholds or self.settings.thresholds
        probability, score = self.counts.calibrate(evidence)
        if listed:
            score = -LISTED_SCORE if listed.startswith("allow") else LISTED_SCORE
        elif not self.counts.is_ready:  # its scale is so short that no evidence at all lies near the threshold
            score = min(score, thresholds.spam - 0.1, math.inf if evidence > 0 else thresholds.unsure - 0.1)
        # Rounded down before the verdict is taken, so that the one decimal in a header never disagrees with it.
        score = math.floor(score * 10 + 1e-9) / 10
        return Result(id, _verdict(score, thresholds), probability, evidence, score, listed)

    def explain(self, mail: Mail, envelope: Envelope = NO_ENVELOPE) -> Explanation:
        """The verdict that the message would get now, with the clues that add up to its evidence."""
        tokens = self.counts.tokenize(mail.excerpt)
        evidence = self.counts.evidence(tokens)
        proof = known_proof(self.settings.lists, mail, envelope)
        result = self.judge_mail(mail, envelope, evidence, proof)
        own = [Clue(result.personal, "personal", result.evidence - evidence)] if result.personal else []
        for to in envelope.recipients:  # whose own copy has another verdict, which adds nothing to this one's evidence
            copy = self.judge_mail(mail, structs.replace(envelope, recipients=(to,)), evidence, proof)
            if copy.personal and copy.verdict != result.verdict:
                own.append(Clue(f"{to}: {copy.personal}, so their own copy is {copy.verdict}", "personal", 0.0))
        return Explanation(
            **structs.asdict(result),
            header=mail.excerpt.header.decode(),
            text=mail.excerpt.text.decode(),
            hidden=mail.excerpt.hidden.decode(),
            clues=own + clues(self.counts, tokens),
            from_silence=from_silence(self.counts, tokens),
        )


def _verdict(score: float, thresholds: Thresholds) -> Verdict:
    return "spam" if score >= thresholds.spam else "unsure" if score >= thresholds.unsure else "ham"
