"""What the model has learned, and the evidence that it gives. docs/model.md has the formulas and the reasons.

All state is integers in one buffer, and is exactly the sum of the live reports, in any order. One process may write it
while others read: nothing is cached, and a report that is half applied gives a finite evidence.
"""

import math
import mmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.mail.excerpt import Excerpt
from filterd.model import features, memory, tuning
from filterd.model.bayes import lift
from filterd.model.tokens import SLOTS, VIEWS, WORDS, Indices, Occurrences, occurrences

TOKENIZER = "5"  # changes whenever the same reports would give other counts
TOTALS_SIZE = 4096  # a page, with room to spare
SIZE = TOTALS_SIZE + memory.CELLS * 8 + SLOTS * 2 * 4
ONLY_WORDS = np.arange(VIEWS) == WORDS


class Tokens(NamedTuple):
    excerpt: Excerpt
    found: Occurrences
    slots: Indices  # each once, in order
    sizes: Indices  # slots in each view
    features: features.Features | None


class Reading(NamedTuple):
    """What the tokens of a text, or of one passage in it, say."""

    evidence: float  # the sum of the shares, less the allowance
    tokens: Tokens
    shares: NDArray[np.float32]  # one a slot
    start: int  # of the passage in the text
    allowance: float


class Counts:
    """With `mixed`, a message's facts and numbers count as well as its tokens."""

    def __init__(self, buffer: bytearray | memoryview | mmap.mmap | None = None, *, mixed: bool = False) -> None:
        self.buffer = memoryview(np.zeros(SIZE, np.uint8).data if buffer is None else buffer).cast("B")
        self.mixed = mixed
        self.tokenizer = TOKENIZER + "+mixed" * mixed
        totals = np.ndarray((2 + VIEWS, 2), "<i8", self.buffer)  # here and below, an axis of 2 is ham and spam
        self._reports, self._weights, self._totals = totals[0], totals[1], totals[2:]
        self._features = np.ndarray(features.SHAPE, "<i8", self.buffer, totals.nbytes)
        self._memory = np.ndarray(memory.CELLS, "<u8", self.buffer, TOTALS_SIZE)
        self._slots = np.ndarray((SLOTS, 2), "<u4", self.buffer, TOTALS_SIZE + self._memory.nbytes)

    @property
    def reports(self) -> tuple[int, int]:
        """The live reports of ham and of spam."""
        ham, spam = self._reports.tolist()
        return ham, spam

    @property
    def needs(self) -> tuple[int, int]:
        """The reports of ham and of spam that are still wanted before anything is flagged."""
        ham, spam = self._reports.tolist()
        return max(tuning.READY - ham, 0), max(tuning.READY - spam, 0)

    @property
    def maturity(self) -> float:
        return tuning.maturity(sum(self._weights.tolist()))

    @property
    def threshold(self) -> float:
        """The evidence from which a message is spam by default."""
        return tuning.threshold(self._reports.tolist(), self._weights.tolist())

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
        raw = self._raw_evidence(tokens)
        evidence = raw * self.maturity
        corrects = not any(self.needs) and (evidence >= self.threshold) != is_spam
        weight = max(tuning.weight(raw if is_spam else -raw), tuning.REMEMBERED if corrects else 1)
        return weight, self.recalled(tokens, evidence)

    def add(self, tokens: Tokens, is_spam: bool, weight: int) -> None:
        self._count(tokens, int(is_spam), weight, 1)

    def subtract(self, tokens: Tokens, is_spam: bool, weight: int) -> None:
        self._count(tokens, int(is_spam), weight, -1)

    def evidence(self, tokens: Tokens) -> float:
        """Above 0 for spam."""
        return self.recalled(tokens, self._raw_evidence(tokens) * self.maturity)

    def recalled(self, tokens: Tokens, evidence: float) -> float:
        """The evidence, moved as far as is needed for a reported text to get the verdict that its report asked for."""
        votes = memory.recall(self._memory, tokens.excerpt)
        if votes > 0:
            return max(evidence, self.threshold + tuning.RECALLED_SPAM)
        if votes < 0:
            return min(evidence, self.threshold - tuning.RECALLED_HAM, -tuning.RECALLED_SPAM)
        return evidence

    def read(self, tokens: Tokens) -> Reading:
        """The whole text or, so that padding cannot drown a pitch, a passage that is clearly spam and more so."""
        whole = self._read(tokens)
        if len(tokens.excerpt.text) < tuning.LONG_TEXT or whole.evidence > tuning.PLAIN_SPAM:
            return whole
        start, end, gain = self._worst_passage(tokens)
        if gain < tuning.LEAST_GAIN:
            return whole
        passage = Excerpt(tokens.excerpt.header, tokens.excerpt.text[start:end])
        reading = self._read(self.tokenize(passage), start, tuning.allowance(gain))
        return reading if reading.evidence > max(whole.evidence, 0) else whole

    def read_features(self, tokens: Tokens) -> list[float]:
        return tokens.features.evidence(self._features.copy()) if tokens.features else []

    def _raw_evidence(self, tokens: Tokens) -> float:
        return self.read(tokens).evidence + sum(self.read_features(tokens))

    def _read(self, tokens: Tokens, start: int = 0, allowance: float = 0.0) -> Reading:
        sizes = tokens.sizes.tolist()
        scales = [
            share / (size + slack) ** tuning.TEMPER for (share, _, slack), size in zip(tuning.VIEWS, sizes, strict=True)
        ]
        shares = self._log_ratios(tokens.slots, tokens.sizes)
        shares *= np.array(scales, np.float32).repeat(tokens.sizes)
        return Reading(float(np.add.reduce(shares)) - allowance, tokens, shares, start, allowance)

    def _log_ratios(self, slots: NDArray[np.integer], sizes: Indices) -> NDArray[np.float32]:
        """log P(token | spam) / P(token | ham), for slots in the order of the views, of which each has `sizes`.

        A class's alpha is in proportion to its total. An unseen token is then as likely in ham as in spam, however
        lopsided the reports are, and only the lifts differ.
        """
        alphas = []
        for (_, alpha, _), (ham, spam) in zip(tuning.VIEWS, self._totals.tolist(), strict=True):
            of_ham = alpha * (ham + tuning.EMPTY_TOTAL) / (ham + spam + 2 * tuning.EMPTY_TOTAL)
            alphas.append((of_ham, alpha - of_ham))
        counts = self._slots.take(slots, axis=0).astype(np.float32)
        lifts = lift(counts, np.array(alphas, np.float32).repeat(sizes, axis=0))
        ratios: NDArray[np.float32] = np.log(lifts[:, 1] / lifts[:, 0])
        return ratios

    def _worst_passage(self, tokens: Tokens) -> tuple[int, int, float]:
        """The start and end of the run of words whose log ratios have the greatest sum, and that sum."""
        found, words = tokens.found, tokens.found.words
        sums = np.zeros(len(words) + 1)
        self._log_ratios(words, len(words) * ONLY_WORDS).cumsum(out=sums[1:])
        gains = sums - np.minimum.accumulate(sums)
        end = int(gains.argmax())
        starts = np.append(found.starts[found.in_header :] - found.text_start, len(tokens.excerpt.text))
        return int(starts[sums[: end + 1].argmin()]), int(starts[end]), float(gains[end])

    def _count(self, tokens: Tokens, label: int, weight: int, sign: int) -> None:
        # A long message adds less to each token. The most is 2.24 * UNIT, so 1.8 million reports fit in a slot.
        # IEEE 754 rounds division and square root exactly, so every machine gets the same integers.
        sizes = tokens.sizes.tolist()
        amounts = [math.ceil(weight * 10 / math.sqrt(size + 20)) for size in sizes]
        change = np.add if sign > 0 else np.subtract
        change.at(self._slots[:, label], tokens.slots, np.array(amounts, np.uint32).repeat(tokens.sizes))
        self._totals[:, label] += [sign * amount * size for amount, size in zip(amounts, sizes, strict=True)]
        self._weights[label] += sign * weight
        self._reports[label] += sign
        if weight >= tuning.REMEMBERED:
            memory.remember(self._memory, tokens.excerpt, sign if label else -sign)
        if tokens.features:
            self._features[label] += sign * weight * tokens.features.statistics()
