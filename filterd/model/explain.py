"""Divide a message's evidence among its header fields and its words."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from filterd.mail.excerpt import Excerpt
from filterd.model.counts import Counts, Tokens
from filterd.model.tokens import places
from filterd.values import LABELS, Clue

SPACELESS = "\u3040-\u9fff"  # Chinese and Japanese, which are shown a phrase at a time
# Each match has the separators that follow it, so that every byte belongs to some match.
WORD = re.compile(rf" *([{SPACELESS}]{{1,8}}|[^ {SPACELESS}]{{1,60}})[ \u3001\u3002\uff01\uff0c\uff1f]*| +")
LINE = re.compile(r"\n*(.+)\n*|\n+")
PUNCTUATION = "\"'(),.:;<>?[]"


def clues(counts: Counts, excerpt: Excerpt) -> list[Clue]:
    """All clues, strongest first. They sum to the evidence, and their texts stand in the excerpt as they are."""
    tokens = counts.tokenize(excerpt)
    shares, facts, maturity = counts.shares(tokens), counts.read_features(tokens), counts.standing.maturity
    by_byte, text_start = _by_byte(tokens, shares), tokens.found.text_start
    sums: defaultdict[tuple[str, str], float] = defaultdict(float)
    for line, evidence in _pieces(LINE, excerpt.header, by_byte[:text_start]):
        sums[line, "header"] += evidence
    for word, evidence in _pieces(WORD, excerpt.text, by_byte[text_start:]):
        sums[word.strip(PUNCTUATION) or word, "text"] += evidence
    for name, evidence in zip(tokens.features.names() if tokens.features else [], facts, strict=True):
        sums[name, "message"] = evidence
    found = [Clue(text, where, evidence * maturity) for (text, where), evidence in sums.items()]

    evidence = (float(shares.sum()) + sum(facts)) * maturity
    moved = counts.recalled(tokens, evidence) - evidence
    found.append(Clue(f"this text from this sender was reported as {LABELS[moved > 0]}", "message", moved))
    return sorted((clue for clue in found if clue.evidence), key=lambda clue: -abs(clue.evidence))


def _by_byte(tokens: Tokens, shares: NDArray[np.float32]) -> NDArray[np.float64]:
    """The evidence at each byte. A token's is split among its occurrences, and each of those between its two ends."""
    found = tokens.found
    token = tokens.slots.searchsorted(found.slots)
    halves = shares[token] / np.bincount(token)[token] / 2
    return np.bincount(np.concatenate(places(found)), np.tile(halves, 2)).astype(float)


def _pieces(pattern: re.Pattern[str], data: bytes, by_byte: NDArray[np.float64]) -> Iterator[tuple[str, float]]:
    end = 0
    for match in pattern.finditer(data.decode()):
        start, end = end, end + len(match[0].encode())
        yield match[1] or match[0], float(by_byte[start:end].sum())
