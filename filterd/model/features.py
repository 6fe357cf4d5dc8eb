"""A message's yes/no facts and its numbers, and the Bernoulli and Gaussian models that weigh them.

Like the counts of tokens, the state is integers, and the sum of the live reports times their weights.
"""

import math
import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.mail.excerpt import Excerpt
from filterd.model.bayes import bernoulli, log_gaussian
from filterd.values import UNIT

FACTS = (  # what to say for no and for yes
    ("not HTML only", "HTML only"),
    ("no Reply-To in another domain", "Reply-To is in another domain than From"),
    ("no failed authentication", "authentication failed"),
    ("no misleading link", "a link's text names another site than its target"),
    ("no attachment", "an attachment"),
    ("not a reply", "a reply"),
)
NUMBERS = ("size", "links", "images", "recipients", "share of capitals", "share of digits")
SHAPE = (2, 1 + len(FACTS) + 2 * len(NUMBERS))  # for ham and spam: the weight, the facts, the numbers, their squares
STEPS = 16  # a number is counted as its logarithm, in 16ths, since sizes and counts have long tails
FLOOR = (STEPS / 2) ** 2
ALPHA = UNIT
STRONGEST = 2.0  # a Gaussian's tails are too thin for mail, so one odd number must not decide
SHARE = 0.03  # of each log ratio, since the tokens have already said most of it

FIELD = re.compile(rb"^(from|reply-to|to|cc|in-reply-to|authentication-results): (.*)", re.MULTILINE)
DOMAIN = re.compile(rb".*@([\w.-]+)")
FAILED = re.compile(rb"\b(?:dmarc|dkim|spf) ?= ?fail\b")  # RFC 8601 2.7
CAPITALS, DIGITS = bytes(range(65, 91)), b"0123456789"


class Features(NamedTuple):
    facts: tuple[bool, ...]
    numbers: tuple[int, ...]

    def statistics(self) -> NDArray[np.int64]:
        return np.array([1, *self.facts, *self.numbers, *[number * number for number in self.numbers]], np.int64)

    def names(self) -> list[str]:
        return [*(words[fact] for words, fact in zip(FACTS, self.facts, strict=True)), *NUMBERS]

    def evidence(self, sums: NDArray[np.int64]) -> list[float]:
        """What each of `names` says, given the sums of the statistics of ham and of spam."""
        if not sums[:, 0].all():
            return [0.0] * (len(FACTS) + len(NUMBERS))
        totals, yeses, moments = np.split(sums, [1, 1 + len(FACTS)], axis=1)
        # A report that is half applied can have added to a fact and not yet to the total.
        of_ham, of_spam = bernoulli(np.array(self.facts), np.minimum(yeses, totals), totals, ALPHA)
        ratios = np.log(of_spam / of_ham).tolist()
        for at, number in enumerate(self.numbers):
            ham, spam = (
                log_gaussian(number, [max(int(total[0]), 1), *row[at :: len(NUMBERS)].tolist()], FLOOR)
                for total, row in zip(totals, moments, strict=True)
            )
            ratios.append(spam - ham)
        return [SHARE * max(-STRONGEST, min(ratio, STRONGEST)) for ratio in ratios]


def features(excerpt: Excerpt) -> Features:
    fields = dict(reversed(FIELD.findall(excerpt.header.lower())))  # the topmost of each name
    author, reply_to = (DOMAIN.findall(fields.get(name, b"")) for name in (b"from", b"reply-to"))
    facts = (
        excerpt.html_only,
        bool(reply_to) and reply_to != author,
        bool(FAILED.search(fields.get(b"authentication-results", b""))),
        excerpt.misleading_links > 0,
        excerpt.attachments > 0,
        b"in-reply-to" in fields,
    )
    recipients = (fields.get(b"to", b"") + fields.get(b"cc", b"")).count(b"@")
    percentages = (_percent(excerpt.text, kind) for kind in (CAPITALS, DIGITS))
    numbers = excerpt.size, excerpt.links, excerpt.images, recipients, *percentages
    return Features(facts, tuple(round(STEPS * math.log1p(number)) for number in numbers))


def _percent(text: bytes, kind: bytes) -> int:
    return 100 * (len(text) - len(text.translate(None, kind))) // max(len(text), 1)
