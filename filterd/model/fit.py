"""Weigh reports and unreported mail together. The result depends on which messages there are, and not on their order.

Each message is weighed by the evidence that all the others give it. Silence is judged afresh in every fit, starting
from the reports alone, so no earlier mistake of the model's can vouch for itself.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import compress

import numpy as np
from msgspec import Struct

from filterd.model import tuning
from filterd.model.bayes import sigmoid
from filterd.model.calibration import Calibration, calibration, middle
from filterd.model.copies import accusers
from filterd.model.table import Table
from filterd.model.tokens import Bag

STEPS = 1.0, 0.5  # how far each pass moves a weight. Whole steps would make near-copies take turns at being news.
DOUBTED = 0.1  # the share of reporters' inboxes that is most like reported spam, and is not taken for ham
FAIR_SAMPLE = 100  # imported or witnessed ham from which the threshold is measured on those alone
MOST_ACCUSATIONS = 300  # the newest reports of spam with which all unreported mail is compared
HAM_GAP, SPAM_GAP = 0.3, 0.8  # from the middle, the evidence at which unreported mail is as likely right as wrong
SLOPE = 5.0
LEAST_CERTAINTY = 0.2


class Example(Struct, gc=False):
    """A message in a fit, which changes its weight, its evidence and, if it is unreported, its label."""

    id: str
    bag: Bag
    is_spam: bool = False
    weight: int = 0  # with which the table holds it
    evidence: float = 0.0  # from all the others, when it was last weighed
    is_imported: bool = False
    is_taste: bool = False  # one person's, so it teaches nothing unless another bears it out
    reporter: str = ""  # who reported it, if that was while the unreported mail came
    is_witnessed: bool = False  # it went unreported in the inbox of someone who does report
    is_suspect: bool = False  # another filter junked it, so silence does not speak for it
    scripts: Iterable[str] = ()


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
    # However many copies went unreported, two people's reports win. One person's may be a slip, or their taste.
    campaigns = _campaigns(unreported + [each for each in spam if each.reporter], ham, spam)
    fitter = _Fitter(table, campaigns, pause)
    fitter.remove(reports)
    spam = [each for each in spam if not each.is_taste or each.id in campaigns]
    reports, unreported = ham + spam, [each for each in unreported if spam and each.id not in campaigns]
    fitter.weigh_afresh(reports)
    witnessed = fitter.least_like_spam([each for each in unreported if each.is_witnessed])
    if witnessed:
        fitter.weigh_afresh(reports + witnessed)
    ham += witnessed
    if not spam or len(ham) < tuning.READY:
        fitter.remove(witnessed)
        return Fit(table, Calibration(), [], [])
    unknown = fitter.judge(unreported)
    halfway, _ = middle([each.evidence for each in ham], [each.evidence for each in spam], unknown)
    silent = fitter.learn_silence(unreported, halfway)
    # The ham that people report is the worst of it, and would raise the threshold for as long as it is kept.
    usual = [each for each in reports if each.is_imported and not each.is_spam] + witnessed
    sample = usual if len(usual) >= FAIR_SAMPLE else ham
    found = calibration(fitter.judge(sample), fitter.judge(spam), [each.evidence for each in unreported])
    # A little unreported spam in a foreign script must not pass for ham in it.
    written = Counter(name for each in witnessed for name in each.scripts)
    return Fit(table, found, silent, [name for name, count in written.items() if count >= len(witnessed) / 4])


def _campaigns(messages: list[Example], ham: list[Example], spam: list[Example]) -> set[str]:
    """The ids of the messages that are near copies of what two people have reported as spam."""
    by_reporter = defaultdict(list)
    for each in [each for each in spam if each.reporter][-MOST_ACCUSATIONS:]:
        by_reporter[each.reporter].append(each.bag)
    if len(by_reporter) < 2:
        return set()
    against = accusers([each.bag for each in messages], by_reporter.values(), [each.bag for each in ham])
    return {each.id for each in compress(messages, against >= 2)}


class _Fitter:
    def __init__(self, table: Table, borne_out: set[str], pause: Callable[[], None]) -> None:
        self.table, self.borne_out, self.pause = table, borne_out, pause

    def judge(self, examples: Sequence[Example]) -> list[float]:
        return [self._judge(each) for each in examples]

    def remove(self, examples: Sequence[Example]) -> None:
        for each in examples:
            self._give(each, 0)

    def weigh_afresh(self, examples: Sequence[Example]) -> None:
        self.remove(examples)
        for turn, step in enumerate(STEPS):
            for each in _shuffled(examples, turn):
                wanted = tuning.weight(self._agreement(each), is_borne_out=each.id in self.borne_out)
                self._give(each, each.weight + round(step * (wanted - each.weight)))

    def least_like_spam(self, inbox: Sequence[Example]) -> list[Example]:
        limit = np.quantile(self.judge(inbox), 1 - DOUBTED) if inbox else 0
        return [each for each in inbox if each.evidence <= limit]

    def learn_silence(self, unreported: Sequence[Example], halfway: float) -> list[Example]:
        """Label each by the evidence that it had before any of them moved it, and learn those that are clear."""
        learned = []
        for each in _shuffled(unreported, len(STEPS)):
            lean = each.evidence - halfway
            belief = sigmoid(SLOPE * (lean - SPAM_GAP)) - sigmoid(SLOPE * (-lean - HAM_GAP))
            belief = max(belief, 0) if each.is_suspect else belief
            if abs(belief) < LEAST_CERTAINTY or belief > 0:
                self._give(each, 0)
            if abs(belief) >= LEAST_CERTAINTY:
                each.is_spam = belief > 0
                self._give(each, tuning.silent_weight(self._agreement(each), each.is_spam, abs(belief)))
                learned.append(each)
        return learned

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


def _shuffled(examples: Sequence[Example], turn: int) -> list[Example]:
    """In the order of a part of the id, which is a hash, so that one more message leaves the others' order alone."""
    return sorted(examples, key=lambda each: (each.id[8 * turn :], each.id))
