"""Weigh reports and unreported mail together. The result depends on which messages there are, and not on their order.

Each message is weighed by the evidence that all the others give it. Silence is judged afresh in every fit, starting
from the reports alone, so no earlier mistake of the model's can vouch for itself.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from filterd.model import tuning
from filterd.model.bayes import sigmoid
from filterd.model.calibration import Calibration, calibration, middle
from filterd.model.campaigns import campaigns
from filterd.model.example import Example
from filterd.model.table import Table

STEPS = 1.0, 0.5  # how far each pass moves a weight. Whole steps would make near-copies take turns at being news.
ROUGHLY = STEPS[:1]  # enough to sort the inboxes
DOUBTED = 0.03  # the share of reporters' inboxes that is most like reported spam, and cannot vouch for itself
WITNESSED = 0.6  # what the rest weighs, beside a report
FAIR_SAMPLE = 100  # imported or witnessed ham from which the threshold is measured on those alone
HAM_GAP, SPAM_GAP = 0.3, 0.7  # from the middle, the evidence at which unreported mail is as likely right as wrong
BELOW_SPAM = 0.5  # for ham, that evidence is also this far under nearly all imported spam
SLOPE = 5.0
LEAST_CERTAINTY = 0.2


class Fit(Struct, frozen=True):
    table: Table
    calibration: Calibration
    silent: list[Example]  # the unreported messages that the table holds
    scripts: list[str]  # those in which reporters' inboxes are written


def fit(table: Table, reports: list[Example], unreported: list[Example], pause: Callable[[], None]) -> Fit:
    """`table` holds the examples with their weights, and may hold older reports.

    `reports` come oldest first, and `pause` is called between messages.
    """
    ham, spam = ([each for each in reports if each.is_spam == is_spam] for is_spam in (False, True))
    fitter = _Fitter(table, campaigns(unreported, ham, spam), pause)
    fitter.remove(reports)
    spam = [each for each in spam if not each.is_taste or each.id in fitter.in_campaigns]
    unreported = [each for each in unreported if spam and each.id not in fitter.in_campaigns]
    witnessed = fitter.weigh_with_inboxes(ham, spam, unreported)
    if not spam or len(ham + witnessed) < tuning.READY:
        fitter.remove(witnessed)
        return Fit(table, Calibration(), [], [])
    silent = fitter.learn_silence(ham + witnessed, spam, unreported)
    # The ham that people report is the worst of it, and would raise the threshold for as long as it is kept.
    imported = [each for each in ham if each.is_imported]
    given = imported if len(imported + witnessed) >= FAIR_SAMPLE else ham
    found = calibration(fitter.judge(given), fitter.judge(spam), _evidence(unreported), fitter.judge(witnessed))
    # A little unreported spam in a foreign script must not pass for ham in it.
    written = Counter(name for each in witnessed for name in each.scripts)
    return Fit(table, found, silent, [name for name, count in written.items() if count >= len(witnessed) / 4])


class _Fitter:
    def __init__(self, table: Table, in_campaigns: set[str], pause: Callable[[], None]) -> None:
        self.table, self.in_campaigns, self.pause = table, in_campaigns, pause

    def judge(self, examples: Sequence[Example]) -> list[float]:
        return [self._judge(each) for each in examples]

    def remove(self, examples: Sequence[Example]) -> None:
        for each in examples:
            self._give(each, 0)

    def weigh_with_inboxes(self, ham: list[Example], spam: list[Example], unreported: list[Example]) -> list[Example]:
        """Weigh the reports with the ham in reporters' inboxes, and return that ham.

        At first nearly all of it is taken for ham, so that a slip stands against the good mail like it. Then whatever
        still leans to spam is left out, however much that is, so that missed spam does not excuse more of itself.
        """
        inbox = [each for each in unreported if each.is_witnessed]
        if inbox:
            self._weigh_afresh(ham + spam, ROUGHLY)
            limit = np.quantile(self.judge(inbox), 1 - DOUBTED)
            self._weigh_afresh(ham + spam + [each for each in inbox if each.evidence <= limit], ROUGHLY)
            self.judge(unreported)
            halfway, _ = middle(_evidence(ham + inbox), _evidence(spam), _evidence(unreported))
            self.remove(inbox)
            inbox = [each for each in inbox if each.evidence < halfway]
        self._weigh_afresh(ham + spam + inbox)
        return inbox

    def learn_silence(self, ham: list[Example], spam: list[Example], unreported: list[Example]) -> list[Example]:
        """Label each by the evidence that it had before any of them moved it, and learn those that are clear."""
        self.judge(unreported)
        halfway, _ = middle(_evidence(ham), _evidence(spam), _evidence(unreported))
        ham_edge, spam_edge, learned = halfway - HAM_GAP, halfway + SPAM_GAP, []
        if len(imported := [each.evidence for each in spam if each.is_imported]) >= tuning.READY:
            ham_edge = min(ham_edge, float(np.quantile(imported, 0.05)) - BELOW_SPAM)
        for each in _shuffled(unreported, len(STEPS)):
            belief = sigmoid(SLOPE * (each.evidence - spam_edge)) - sigmoid(SLOPE * (ham_edge - each.evidence))
            belief = max(belief, 0) if each.is_suspect else belief
            if abs(belief) < LEAST_CERTAINTY or belief > 0:
                self._give(each, 0)
            if abs(belief) >= LEAST_CERTAINTY:
                each.is_spam = belief > 0
                self._give(each, tuning.silent_weight(self._agreement(each), abs(belief)))
                learned.append(each)
        return learned

    def _weigh_afresh(self, examples: Sequence[Example], steps: Sequence[float] = STEPS) -> None:
        self.remove(examples)
        for turn, step in enumerate(steps):
            for each in _shuffled(examples, turn):
                trust = tuning.IMPORT_TRUST if each.is_imported else tuning.LEAST_TRUST
                wanted = tuning.weight(self._agreement(each), 1 if each.id in self.in_campaigns else trust)
                share = WITNESSED if each.is_witnessed else 1
                self._give(each, each.weight + round(step * (share * wanted - each.weight)))

    def _judge(self, example: Example) -> float:
        self.pause()
        example.evidence = self.table.evidence(example.bag, example.is_spam, example.weight)
        return example.evidence

    def _agreement(self, example: Example) -> float:
        return self._judge(example) * (1 if example.is_spam else -1)

    def _give(self, example: Example, weight: int) -> None:
        if weight != example.weight:
            self.table.reweigh(example.bag, example.is_spam, example.weight, weight)
            example.weight = weight


def _evidence(examples: Sequence[Example]) -> list[float]:
    return [each.evidence for each in examples]


def _shuffled(examples: Sequence[Example], turn: int) -> list[Example]:
    """In the order of a part of the id, which is a hash, so that one more message leaves the others' order alone."""
    return sorted(examples, key=lambda each: (each.id[8 * turn :], each.id))
