"""What the model has learned, and the evidence that it gives. docs/model.md has the formulas and the reasons.

All state is integers in one buffer, and is exactly the sum of the live reports, in any order. One process may write it
while others read: a reader sees each change at once, and a report that is half applied gives a finite evidence.
"""

import math
import mmap
import operator

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from filterd.mail.excerpt import Excerpt
from filterd.model import features, fingerprints, tuning
from filterd.model.bayes import lift
from filterd.model.tokens import MOST_TOKENS, SLOTS, VIEWS, Indices, Occurrences, occurrences
from filterd.model.totals import Totals, standing

TOKENIZER = "5"  # changes whenever the same reports would give other counts
TOTALS_SIZE = 4096  # a page, with room to spare
SIZE = TOTALS_SIZE + fingerprints.CELLS * 8 + SLOTS * 2 * 4
# What a log ratio counts for, by its view and by how many tokens the message has in that view.
SCALES = np.concatenate([view.scales(np.arange(MOST_TOKENS)) for view in tuning.VIEWS], dtype=np.float32)
SCALE_ROWS = np.arange(VIEWS) * MOST_TOKENS


class Tokens(Struct, frozen=True, gc=False):
    excerpt: Excerpt
    found: Occurrences
    slots: Indices  # each once, in order
    sizes: Indices  # slots in each view
    features: features.Features | None


class Counts:
    """With `mixed`, a message's facts and numbers count as well as its tokens."""

    def __init__(self, buffer: bytearray | memoryview | mmap.mmap | None = None, *, mixed: bool = False) -> None:
        self.buffer = memoryview(np.zeros(SIZE, np.uint8).data if buffer is None else buffer).cast("B")
        self.mixed = mixed
        self.tokenizer = TOKENIZER + "+mixed" * mixed
        # Here and below, an axis of 2 is ham and spam. The totals are of the reports, their weights, and each view.
        self._totals = np.ndarray((2 + VIEWS, 2), "<i8", self.buffer)
        self._features = np.ndarray(features.SHAPE, "<i8", self.buffer, self._totals.nbytes)
        self._memory = np.ndarray(fingerprints.CELLS, "<u8", self.buffer, TOTALS_SIZE)
        self._slots = np.ndarray((SLOTS, 2), "<u4", self.buffer, TOTALS_SIZE + self._memory.nbytes)

    @property
    def standing(self) -> Totals:
        return standing(self._totals.tobytes())

    @property
    def reports(self) -> tuple[int, int]:
        return self.standing.reports

    @property
    def needs(self) -> tuple[int, int]:
        return self.standing.needs

    @property
    def is_ready(self) -> bool:
        return self.standing.is_ready

    def slots_used(self) -> int:
        return int(np.count_nonzero(self._slots.view("<u8")))

    def tokenize(self, excerpt: Excerpt) -> Tokens:
        found = occurrences(excerpt.header, excerpt.text)
        return Tokens(excerpt, found, *found.distinct(), features.features(excerpt) if self.mixed else None)

    def weigh(self, tokens: Tokens, is_spam: bool) -> int:
        """How much this report would teach, from 1 to UNIT. If it corrects a verdict, enough to be remembered."""
        return self.appraise(tokens, is_spam)[0]

    def appraise(self, tokens: Tokens, is_spam: bool) -> tuple[int, float]:
        """The weight and the evidence, for the cost of one."""
        raw, now = self._raw_evidence(tokens), self.standing
        evidence = raw * now.maturity
        corrects = now.is_ready and (evidence >= now.threshold) != is_spam
        weight = max(tuning.weight(raw if is_spam else -raw), tuning.REMEMBERED if corrects else 1)
        return weight, self.recalled(tokens, evidence)

    def add(self, tokens: Tokens, is_spam: bool, weight: int) -> None:
        self._count(tokens, int(is_spam), weight, 1)

    def subtract(self, tokens: Tokens, is_spam: bool, weight: int) -> None:
        self._count(tokens, int(is_spam), weight, -1)

    def evidence(self, tokens: Tokens) -> float:
        """Above 0 for spam."""
        return self.recalled(tokens, self._raw_evidence(tokens) * self.standing.maturity)

    def recalled(self, tokens: Tokens, evidence: float) -> float:
        """The evidence, moved as far as is needed for a reported text to get the verdict that its report asked for."""
        votes = fingerprints.recall(self._memory, tokens.excerpt)
        if votes > 0:
            return max(evidence, self.standing.threshold + tuning.RECALLED_SPAM)
        if votes < 0:
            return min(evidence, self.standing.threshold - tuning.RECALLED_HAM, -tuning.RECALLED_SPAM)
        return evidence

    def read_features(self, tokens: Tokens) -> list[float]:
        return tokens.features.evidence(self._features.copy()) if tokens.features else []

    def shares(self, tokens: Tokens) -> NDArray[np.float32]:
        """What each slot adds to the evidence: its log P(token | spam) / P(token | ham), tempered."""
        lifts = lift(self._slots.take(tokens.slots, 0).astype(np.float32), self.standing.alphas.repeat(tokens.sizes, 0))
        shares: NDArray[np.float32] = np.log(lifts[:, 1] / lifts[:, 0])
        shares *= SCALES.take(tokens.sizes + SCALE_ROWS).repeat(tokens.sizes)
        return shares

    def _raw_evidence(self, tokens: Tokens) -> float:
        return float(np.add.reduce(self.shares(tokens))) + sum(self.read_features(tokens))

    def _count(self, tokens: Tokens, label: int, weight: int, sign: int) -> None:
        # A long message adds less to each token. The most is 2.24 * UNIT, so 1.8 million reports fit in a slot.
        # IEEE 754 rounds division and square root exactly, so every machine gets the same integers.
        sizes = tokens.sizes.tolist()
        amounts = [math.ceil(weight * 10 / math.sqrt(size + 20)) for size in sizes]
        change = np.add if sign > 0 else np.subtract
        change.at(self._slots[:, label], tokens.slots, np.array(amounts, np.uint32).repeat(tokens.sizes))
        self._totals[:, label] += [sign * total for total in (1, weight, *map(operator.mul, amounts, sizes))]
        if weight >= tuning.REMEMBERED:
            fingerprints.remember(self._memory, tokens.excerpt, sign if label else -sign)
        if tokens.features:
            self._features[label] += sign * weight * tokens.features.statistics()
