"""The words and header fields that decided."""

from filterd.mail.excerpt import Excerpt
from filterd.model.counts import Counts
from filterd.values import Clue


def clues(counts: Counts, excerpt: Excerpt) -> list[Clue]:
    """Return all clues, strongest first. They sum to the evidence."""
    return [Clue("the whole message", "message", counts.evidence(counts.tokenize(excerpt)))]
