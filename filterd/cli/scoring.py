"""Scoring in a command's own process. It is apart from `common`, which must not import numpy."""

from filterd.config import Settings
from filterd.control.client import Asker
from filterd.control.requests import GetCounts
from filterd.model.counts import Counts
from filterd.policy.scorer import Scorer


def scorer_of(settings: Settings, learner: Asker) -> Scorer:
    counts = Counts(bytearray(learner.ask(GetCounts())), mixed=settings.learning.mixed_features)
    return Scorer(settings, counts)
