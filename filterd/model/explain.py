"""Divide a message's evidence among its header fields and its words."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from filterd.model.counts import Counts, Tokens
from filterd.model.origin import origin
from filterd.model.table import shares
from filterd.model.tokens import occurrences, places
from filterd.values import LABELS, Clue

SPACELESS = "\u3040-\u9fff"  # Chinese and Japanese, which are shown a phrase at a time
# Each match has the separators that follow it, so that every byte belongs to some match.
WORD = re.compile(rf" *([{SPACELESS}]{{1,8}}|[^ {SPACELESS}]{{1,60}})[ \u3001\u3002\uff01\uff0c\uff1f]*| +")
LINE = re.compile(r"\n*(.+)\n*|\n+")
PUNCTUATION = "\"'(),.:;<>?[]"


def clues(counts: Counts, shown: Tokens) -> list[Clue]:
    """All clues, strongest first. They sum to the evidence, and words and fields stand in the excerpt as they are."""
    _, tokens = counts.worst_reading(shown)
    excerpt, names = tokens.excerpt, sorted(origin(tokens.excerpt))
    found = occurrences(excerpt.header, excerpt.text, names)
    bag, facts = tokens.bag, counts.read_features(tokens)
    # A token's evidence is split among its occurrences, and each of those between its two ends.
    token = bag.slots.searchsorted(found.slots)
    by_token = shares(bag, counts.table.slots.take(bag.slots, 0), counts.table.totals)
    placed, named = np.split(by_token[token] / np.bincount(token)[token], [len(token) - found.names])
    by_byte = np.bincount(np.concatenate(places(found)), np.tile(placed / 2, 2)).astype(float)

    sums: defaultdict[tuple[str, str], float] = defaultdict(float)
    for line, evidence in _pieces(LINE, excerpt.header, by_byte[: found.text_start]):
        sums[line, "header"] += evidence
    for word, evidence in _pieces(WORD, excerpt.text, by_byte[found.text_start :]):
        sums[word.strip(PUNCTUATION) or word, "text"] += evidence
    described = [*map(bytes.decode, names), *(tokens.features.names() if tokens.features else [])]
    for name, evidence in zip(described, [*named.tolist(), *facts], strict=True):
        sums[name, "message"] = evidence
    sums["what any mail at this site starts with", "message"] = -counts.calibration.boundary
    every = [Clue(text, where, evidence * counts.maturity) for (text, where), evidence in sums.items()]

    evidence = sum(clue.evidence for clue in every)
    moved = counts.recalled(shown, evidence) - evidence
    every.append(Clue(f"this text from this sender was reported as {LABELS[moved > 0]}", "message", moved))
    return sorted((clue for clue in every if clue.evidence), key=lambda clue: -abs(clue.evidence))


def from_silence(counts: Counts, tokens: Tokens) -> float:
    """How much of the evidence would be gone if the unreported mail were taken out of the counts."""
    bag, whole, silence = counts.worst_reading(tokens)[1].bag, counts.table, counts.silence
    seen = whole.slots.take(bag.slots, 0)
    reported = seen - np.minimum(silence.slots.take(bag.slots, 0), seen)
    difference = shares(bag, seen, whole.totals) - shares(bag, reported, whole.totals - silence.totals)
    return float(difference.sum()) * counts.maturity


def _pieces(pattern: re.Pattern[str], data: bytes, by_byte: NDArray[np.float64]) -> Iterator[tuple[str, float]]:
    end = 0
    for match in pattern.finditer(data.decode()):
        start, end = end, end + len(match[0].encode())
        yield match[1] or match[0], float(by_byte[start:end].sum())
