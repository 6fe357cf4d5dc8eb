"""What `check`, `explain` and `learn` share: scoring in this process, by a copy of what the Learner has."""

import asyncio
import functools
from typing import TYPE_CHECKING

import msgspec

from filterd.config import ProofSettings, Settings
from filterd.control.client import Asker
from filterd.control.requests import GetCounts, GetPersonalTable
from filterd.mail.excerpt import Mail
from filterd.model.counts import Counts
from filterd.policy.scorer import NO_ENVELOPE, Scorer
from filterd.values import Envelope

if TYPE_CHECKING:
    from filterd.worker.proof import Prover


def scorer_of(settings: Settings, learner: Asker) -> Scorer:
    counts = Counts(bytearray(learner.ask(GetCounts())), mixed=settings.learning.mixed_features)
    scorer = Scorer(settings, counts)
    scorer.personal.load(learner.ask(GetPersonalTable()))
    return scorer


def envelope_of_file(settings: Settings, raw: bytes, mail: Mail) -> Envelope:
    """With the proof of the sender. A file has no client, so only DKIM can give that."""
    is_proven = asyncio.run(_prover(settings.proof).proves(raw, mail.author, "", ""))
    return msgspec.structs.replace(NO_ENVELOPE, is_proven=is_proven)


@functools.cache
def _prover(settings: ProofSettings) -> "Prover":
    from filterd.worker.proof import Prover  # slow to import, and seldom needed

    return Prover(settings)
