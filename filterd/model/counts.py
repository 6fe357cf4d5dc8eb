"""The model's whole state: integers that are exactly the sum of the live reports."""

import math
import mmap

import numpy as np

from filterd.mail.excerpt import Excerpt
from filterd.model.tokens import SLOTS, TOKENIZER, VIEWS, Tokens, tokenize

UNIT = 1024
READY = 10
SIZE = 4096 + SLOTS * 8


class Counts:
    def __init__(self, buffer: bytearray | memoryview | mmap.mmap | None = None, *, mixed: bool = False) -> None:
        self.buffer = memoryview(bytearray(SIZE) if buffer is None else buffer).cast("B")[:SIZE]
        self.tokenizer = TOKENIZER
        self._reports = np.ndarray(2, "<i8", self.buffer)
        self._mass = np.ndarray((VIEWS, 2), "<i8", self.buffer, 16)
        self._slots = np.ndarray((SLOTS, 2), "<u4", self.buffer, 4096)

    def tokenize(self, excerpt: Excerpt) -> Tokens:
        return tokenize(excerpt)

    def evidence(self, tokens: Tokens) -> float:
        mass = self._mass + 100.0 * UNIT
        level = mass.mean(axis=1, keepdims=True) / mass
        smoothed = self._slots.take(tokens.slots, axis=0) * level.repeat(tokens.sizes, axis=0) + 0.3 * UNIT
        weights = (np.maximum(tokens.sizes, 1) ** -0.7).repeat(tokens.sizes)
        return float(np.log(smoothed[:, 1] / smoothed[:, 0]) @ weights) / VIEWS

    def weigh(self, tokens: Tokens, is_spam: bool) -> int:
        return max(1, round(UNIT * abs(is_spam - 0.5 - math.tanh(self.evidence(tokens) / 2) / 2)))

    def add(self, tokens: Tokens, is_spam: bool, weight: int) -> None:
        self._slots[tokens.slots, int(is_spam)] += weight
        self._mass[:, int(is_spam)] += weight * tokens.sizes
        self._reports[int(is_spam)] += 1

    def subtract(self, tokens: Tokens, is_spam: bool, weight: int) -> None:
        self._slots[tokens.slots, int(is_spam)] -= weight
        self._mass[:, int(is_spam)] -= weight * tokens.sizes
        self._reports[int(is_spam)] -= 1

    @property
    def reports(self) -> tuple[int, int]:
        ham, spam = self._reports.tolist()
        return ham, spam

    @property
    def needs(self) -> tuple[int, int]:
        ham, spam = self.reports
        return max(0, READY - ham), max(0, READY - spam)

    def slots_used(self) -> int:
        return int(np.count_nonzero(self._slots.view("<u8")))
