"""What the model has learned, and the evidence that it gives. docs/model.md has the formulas.

All state is integers in one buffer, and is exactly the sum of the live reports, in any order. One process may write it
while others read: nothing is cached, and any counts whatever give a finite evidence.

The constants were fitted together, to rank well in all three kinds of feedback. bench/accuracy.py judges a change.
"""

import math
import mmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterd.mail.excerpt import Excerpt
from filterd.model import features, memory
from filterd.model.bayes import multinomial, sigmoid
from filterd.model.tokens import BITS, SLOTS, VIEWS, WORDS, Indices, Occurrences, occurrences

TOKENIZER = "2"
UNIT = 1024  # the weight of a full report
READY = 10  # reports of each class
TOTALS_SIZE = 4096  # a page for everything but the slots
SIZE = TOTALS_SIZE + memory.CELLS * 8 + SLOTS * 2 * 4


class View(NamedTuple):
    share: float  # of the evidence
    alpha: float  # the smoothing, as a count
    slack: int  # tokens added to a message's own, so that very few prove little


TUNING = (
    View(0.23, 145, 40),
    View(0.35, 230, 1),
    View(0.10, 125, 1),
    View(0.20, 85, 1),
    View(0.14, 200, 1),
)
ALPHAS = np.array([[2 * view.alpha] for view in TUNING], np.float32)
TEMPER = 0.625  # tokens are far from independent, so their sum is divided by their number to this power
EMPTY_TOTAL = 5 * UNIT  # stands in for a class that has no reports
MATURE, MATURING = 400 * UNIT, 0.2  # until it has learned about this weight, a model is surer than it should be
STEEPNESS, MARGIN = 3.3, 0.85  # the weight of a report falls as the evidence agrees with it by more than the margin,
DOUBT, DOUBTED = 2.8, 0.65  # and as the evidence contradicts it by more than this
LEAST_TRUST = 0.1
REMEMBERED = 100
LONG_TEXT = 3000  # bytes from which a text is searched for a pitch
PITCH_GAIN = 30  # the least sum of its words' log ratios
PITCH_COST = 1.0  # the best of many passages looks worse than it is


class Tokens(NamedTuple):
    excerpt: Excerpt
    found: Occurrences
    slots: Indices  # each once, in order
    sizes: Indices  # slots in each view
    features: features.Features | None


class Reading(NamedTuple):
    """How the evidence came about. It is the sum of `shares`, less `cost`, and of `others`, times `maturity`."""

    raw: float  # all but the maturity
    tokens: Tokens
    shares: NDArray[np.float32]  # one a slot
    start: int = 0  # of the passage that these tokens come from, in the text
    cost: float = 0.0


class Counts:
    """With `mixed`, a message's facts and numbers count as well as its tokens."""

    def __init__(self, buffer: bytearray | memoryview | mmap.mmap | None = None, *, mixed: bool = False) -> None:
        self.buffer = memoryview(bytearray(SIZE) if buffer is None else buffer).cast("B")
        self.mixed = mixed
        self.tokenizer = TOKENIZER + "+mixed" * mixed
        # In each of these, the axis of length 2 is ham and spam.
        self._reports, self._weights, *_ = totals = np.ndarray((2 + VIEWS, 2), "<i8", self.buffer)
        self._totals = totals[2:]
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
        ham, spam = self.reports
        return max(READY - ham, 0), max(READY - spam, 0)

    @property
    def maturity(self) -> float:
        """Rises towards 1 as the model learns."""
        weight: int = sum(self._weights.tolist())
        return math.pow((weight + UNIT) / (weight + MATURE), MATURING)

    def slots_used(self) -> int:
        return int(np.count_nonzero(self._slots.view("<u8")))

    def tokenize(self, excerpt: Excerpt) -> Tokens:
        found = occurrences(excerpt.header, excerpt.text)
        return Tokens(excerpt, found, *found.distinct(), features.features(excerpt) if self.mixed else None)

    def evidence(self, tokens: Tokens) -> float:
        """Above 0 for spam."""
        return self._raw_evidence(tokens) * self.maturity

    def weigh(self, tokens: Tokens, is_spam: bool) -> int:
        """How much a report teaches, from 1 to UNIT: most near the boundary, little if it is old news or unlikely."""
        agreement = self._raw_evidence(tokens) * (1 if is_spam else -1)
        weight = sigmoid(STEEPNESS * (MARGIN - agreement)) * max(sigmoid(DOUBT * (DOUBTED + agreement)), LEAST_TRUST)
        return max(round(UNIT * weight), 1)

    def add(self, tokens: Tokens, is_spam: bool, weight: int) -> None:
        self._count(np.add, tokens, int(is_spam), weight)

    def subtract(self, tokens: Tokens, is_spam: bool, weight: int) -> None:
        self._count(np.subtract, tokens, int(is_spam), weight)

    def read(self, tokens: Tokens) -> Reading:
        """The evidence of the tokens: of the whole text or, if that is padding around a pitch, of the pitch."""
        shares = self._shares(tokens)
        whole = Reading(float(shares.sum()), tokens, shares)
        if len(tokens.excerpt.text) < LONG_TEXT or not (pitch := self._pitch(tokens)):
            return whole
        tokens = self.tokenize(Excerpt(tokens.excerpt.header, tokens.excerpt.text[pitch]))
        shares = self._shares(tokens)
        raw = float(shares.sum()) - PITCH_COST
        return Reading(raw, tokens, shares, pitch.start, PITCH_COST) if raw > max(whole.raw, 0) else whole

    def read_features(self, tokens: Tokens) -> list[float]:
        return tokens.features.evidence(self._features.copy()) if tokens.features else []

    def _raw_evidence(self, tokens: Tokens) -> float:
        return self.read(tokens).raw + sum(self.read_features(tokens))

    def _shares(self, tokens: Tokens) -> NDArray[np.float32]:
        sizes = tokens.sizes.tolist()
        scales = [view.share / (size + view.slack) ** TEMPER for view, size in zip(TUNING, sizes, strict=True)]
        return self._log_ratios(tokens.slots, tokens.sizes) * np.array(scales, np.float32).repeat(tokens.sizes)

    def _log_ratios(self, slots: NDArray[np.integer], sizes: Indices) -> NDArray[np.float32]:
        """log P(token | spam) / P(token | ham), for slots in the order of the views, of which each has `sizes`."""
        totals = (self._totals + EMPTY_TOTAL).astype(np.float32)
        # A class's alpha is in proportion to its total, so that an unseen token is no evidence for either.
        alphas = totals * (ALPHAS / (totals + totals[:, ::-1]))
        counts = self._slots.take(slots, axis=0).astype(np.float32)
        likelihoods = multinomial(counts, totals.repeat(sizes, axis=0), alphas.repeat(sizes, axis=0), 1 << BITS)
        ratios: NDArray[np.float32] = np.log(likelihoods[:, 1] / likelihoods[:, 0])
        return ratios

    def _pitch(self, tokens: Tokens) -> slice | None:
        """The run of words in the text whose log ratios have the greatest sum, if that is great enough."""
        found, words = tokens.found, tokens.found.words
        sums = np.zeros(len(words) + 1)
        self._log_ratios(words, len(words) * (np.arange(VIEWS) == WORDS)).cumsum(out=sums[1:])
        gains = sums - np.minimum.accumulate(sums)
        end = int(gains.argmax())
        if gains[end] < PITCH_GAIN:
            return None
        starts = np.append(found.starts[found.in_header :] - found.text_start, len(tokens.excerpt.text))
        return slice(int(starts[sums[:end].argmin()]), int(starts[end]))

    def _count(self, change: np.ufunc, tokens: Tokens, label: int, weight: int) -> None:
        # A long message adds less to each of its tokens. The most is 2.24 * UNIT, so 1.8 million reports fit a slot.
        # Division and square root are exact in IEEE 754, so every machine gets the same integers.
        amounts = np.ceil(weight * 10 / np.sqrt(tokens.sizes + 20)).astype(np.uint32)
        change.at(self._slots[:, label], tokens.slots, amounts.repeat(tokens.sizes))
        change(self._totals[:, label], amounts * tokens.sizes, out=self._totals[:, label])
        change.at(self._weights, label, weight)
        change.at(self._reports, label, 1)
        if weight >= REMEMBERED:
            memory.remember(self._memory, tokens.excerpt, int(change(0, 1 if label else -1)))
        if tokens.features:
            change(self._features[label], weight * tokens.features.statistics(), out=self._features[label])
