"""All that the model has learned, in one buffer that the processes share. docs/model.md has the formulas and reasons.

A report is added at once, with a first weight. Now and then a `Fit` replaces the weights, the silent mail and the
calibration together.
"""

import mmap

import numpy as np
from msgspec import Struct, structs

from filterd.mail.excerpt import Excerpt
from filterd.model import features, fingerprints, scripts, table, tuning
from filterd.model.calibration import Calibration, calibrate
from filterd.model.fit import Fit
from filterd.model.origin import origin
from filterd.model.table import Table
from filterd.model.tokens import Bag, occurrences

TOKENIZER = "6"  # changes whenever the same reports would give other counts
HEAD = np.dtype(
    [  # an axis of 2 is ham and spam
        ("reports", "<i8", 2),
        ("silent", "<i8", 2),  # unreported messages that are learned
        ("calibration", "<f8", 2),  # as its difference from the default, so that an empty model is all zeros
        ("features", "<i8", features.SHAPE),
        ("scripts", "<i8", (2, scripts.CELLS)),  # ham in each script: reported, and silent
        ("fingerprints", "<u8", fingerprints.CELLS),
    ]
)
SIZE = HEAD.itemsize + 2 * table.SIZE


class Tokens(Struct, frozen=True, gc=False):
    excerpt: Excerpt
    bag: Bag
    features: features.Features | None


class Counts:
    """With `mixed`, a message's facts and numbers count as well as its tokens."""

    def __init__(self, buffer: bytearray | memoryview | mmap.mmap | None = None, *, mixed: bool = False) -> None:
        self.buffer = memoryview(np.zeros(SIZE, np.uint8).data if buffer is None else buffer).cast("B")
        self.mixed = mixed
        self.tokenizer = TOKENIZER + "+mixed" * mixed
        head = np.ndarray((), HEAD, self.buffer)
        self._reports, self._silent, self._calibration = head["reports"], head["silent"], head["calibration"]
        self._features, self._scripts, self._fingerprints = head["features"], head["scripts"], head["fingerprints"]
        self.table = Table(self.buffer[HEAD.itemsize : -table.SIZE])
        self.silence = Table(self.buffer[-table.SIZE :])  # the part of `table` that no report put there

    @property
    def reports(self) -> tuple[int, int]:
        return tuple(self._reports.tolist())

    @property
    def silent(self) -> tuple[int, int]:
        return tuple(self._silent.tolist())

    @property
    def needs(self) -> tuple[int, int]:
        """The messages that are still wanted before anything is flagged. Silence can stand in for ham alone."""
        ham, spam = self.reports
        return max(tuning.READY - ham - self.silent[False], 0), max(tuning.READY - spam, 0)

    @property
    def is_ready(self) -> bool:
        return not any(self.needs)

    @property
    def maturity(self) -> float:
        ham, spam = self.reports
        return tuning.maturity(min(ham + self.silent[False], spam))

    @property
    def calibration(self) -> Calibration:
        boundary, excess = self._calibration.tolist()
        return Calibration(boundary, Calibration().threshold + excess)

    @property
    def threshold(self) -> float:
        """The evidence from which a message is spam by default."""
        return self._scaled(self.calibration.threshold)

    def slots_used(self) -> int:
        return int(np.count_nonzero(self.table.slots.view("<u8")))

    def tokenize(self, excerpt: Excerpt) -> Tokens:
        bag = occurrences(excerpt.header, excerpt.text, origin(excerpt)).distinct()
        return Tokens(excerpt, bag, features.features(excerpt) if self.mixed else None)

    def evidence(self, tokens: Tokens) -> float:
        """Above 0 for spam."""
        return self.recalled(tokens, self._scaled(self.worst_reading(tokens)[0]))

    def worst_reading(self, tokens: Tokens) -> tuple[float, Tokens]:
        """The raw evidence and the tokens of the message as it is shown, or with a hidden passage if that is spammier.

        So hidden text can count for spam, and never for ham. It is never learned.
        """
        excerpt = tokens.excerpt
        passages = [each for each in excerpt.hidden.splitlines() if len(each) * tuning.HIDDEN_RATIO > len(excerpt.text)]
        others = [self.tokenize(structs.replace(excerpt, text=b"%b %b" % (excerpt.text, each))) for each in passages]
        return max(((self._raw_evidence(each), each) for each in (tokens, *others)), key=lambda reading: reading[0])

    def calibrate(self, evidence: float) -> tuple[float, float]:
        """The probability of spam, and the score."""
        return calibrate(evidence, self.threshold)

    def recalled(self, tokens: Tokens, evidence: float) -> float:
        """The evidence, moved as far as is needed for a reported text to get the verdict that its report asked for."""
        votes = fingerprints.recall(self._fingerprints, tokens.excerpt)
        if votes > 0:
            return max(evidence, self.threshold + tuning.RECALLED_SPAM)
        if votes < 0:
            return min(evidence, self.threshold - tuning.RECALLED_HAM, -tuning.RECALLED_SPAM)
        return evidence

    def read_features(self, tokens: Tokens) -> list[float]:
        return tokens.features.evidence(self._features.copy()) if tokens.features else []

    def new_scripts(self, excerpt: Excerpt) -> list[str]:
        """Those of the text in which the site has had no ham."""
        return sorted(name for name in scripts.scripts(excerpt.text) if not self._scripts[:, scripts.cell(name)].any())

    def weigh(self, tokens: Tokens, is_spam: bool) -> int:
        """A report's first weight, from 1 to UNIT. If it corrects a verdict, enough to be remembered."""
        return self.appraise(tokens, is_spam)[0]

    def appraise(self, tokens: Tokens, is_spam: bool) -> tuple[int, float]:
        """The weight and the evidence, for the cost of one."""
        raw = self._raw_evidence(tokens)
        judged = self.worst_reading(tokens)[0] if tokens.excerpt.hidden else raw
        corrects = self.is_ready and (judged >= self.calibration.threshold) != is_spam
        weight = tuning.weight(raw if is_spam else -raw)
        return max(weight, tuning.REMEMBERED if corrects else 1), self.recalled(tokens, self._scaled(judged))

    def add(self, tokens: Tokens, is_spam: bool, weight: int, fitted: int | None = None) -> None:
        """`weight` is the report's first, and `fitted` the one that a fit has given it since."""
        self.table.reweigh(tokens.bag, is_spam, 0, weight if fitted is None else fitted)
        self._tally(tokens, is_spam, weight, 1)

    def subtract(self, tokens: Tokens, is_spam: bool, weight: int, fitted: int | None = None) -> None:
        self.table.reweigh(tokens.bag, is_spam, weight if fitted is None else fitted, 0)
        self._tally(tokens, is_spam, weight, -1)

    def adopt(self, fit: Fit) -> None:
        """Mail that is scored meanwhile sees some counts of each fit, which are much alike."""
        self.table.buffer[:] = fit.table.buffer
        self.silence.totals[:], self.silence.slots[:] = 0, 0
        for example in fit.silent:
            self.silence.reweigh(example.bag, example.is_spam, 0, example.weight)
        self._calibration[:] = fit.calibration.boundary, fit.calibration.threshold - Calibration().threshold
        self._silent[:] = [sum(each.is_spam == is_spam for each in fit.silent) for is_spam in (False, True)]
        self._scripts[1] = np.bincount([scripts.cell(name) for name in fit.scripts], minlength=scripts.CELLS)

    def _raw_evidence(self, tokens: Tokens) -> float:
        return self.table.evidence(tokens.bag) + sum(self.read_features(tokens))

    def _scaled(self, raw: float) -> float:
        return (raw - self.calibration.boundary) * self.maturity

    def _tally(self, tokens: Tokens, is_spam: bool, weight: int, sign: int) -> None:
        self._reports[int(is_spam)] += sign
        for name in () if is_spam else scripts.scripts(tokens.excerpt.text):
            self._scripts[0, scripts.cell(name)] += sign
        if weight >= tuning.REMEMBERED:
            fingerprints.remember(self._fingerprints, tokens.excerpt, sign if is_spam else -sign)
        if tokens.features:
            self._features[int(is_spam)] += sign * weight * tokens.features.statistics()
