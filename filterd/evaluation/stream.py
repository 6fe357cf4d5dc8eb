"""Replay labelled mail through a model, with one of three kinds of feedback. The same mail gives the same result."""

import random
from collections import deque
from collections.abc import Iterable
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from filterd.mail.excerpt import Mail

Feedback = Literal["full", "noisy", "mistakes"]
FEEDBACK: dict[Feedback, str] = {
    "full": "every message is reported at once, with its true label",
    "noisy": "as full, but 5% of the labels are wrong",
    "mistakes": "after an import of 100 of each class, half of the mistakes and, wrongly, 0.5% of the delivered ham"
    " are reported, 50 messages late",
}
WRONG_LABELS = 0.05
IMPORTED, DELAY, MISTAKES_REPORTED, HAM_REPORTED = 100, 50, 0.5, 0.005


class Judgement(NamedTuple):
    evidence: float
    probability: float
    flagged: bool
    ready: bool = True  # whether the model would flag anything at all


class Model(Protocol):
    def judge(self, mail: Mail, recipient: str = "") -> Judgement:
        """With a recipient, the message is delivered too, and may be learned from their silence."""

    def learn(self, mail: Mail, is_spam: bool, reporter: str = "") -> None: ...

    def import_(self, labelled: list[tuple[bool, Mail]]) -> None: ...


class Run(NamedTuple):
    """One item for each message that was scored, in order."""

    is_spam: NDArray[np.bool]
    evidence: NDArray[np.float64]
    probability: NDArray[np.float64]
    flagged: NDArray[np.bool]
    ready: NDArray[np.bool]


def replay(stream: Iterable[tuple[bool, Mail]], model: Model, feedback: Feedback) -> Run:
    chance = random.Random(1)
    to_import = [IMPORTED if feedback == "mistakes" else 0] * 2
    late: deque[tuple[int, Mail, bool]] = deque()
    rows = []
    for at, (is_spam, mail) in enumerate(stream):
        if any(to_import):
            if to_import[is_spam]:
                to_import[is_spam] -= 1
                model.learn(mail, is_spam)
            continue
        while late and late[0][0] <= at:
            model.learn(*late.popleft()[1:])
        judgement, draw = model.judge(mail), chance.random()
        rows.append((is_spam, judgement))
        if feedback != "mistakes":
            model.learn(mail, is_spam != (feedback == "noisy" and draw < WRONG_LABELS))
        elif (judgement.evidence > 0) != is_spam:  # not the verdict, so that no threshold changes what is learned
            if draw < MISTAKES_REPORTED:
                late.append((at + DELAY, mail, is_spam))
        elif not is_spam and draw < HAM_REPORTED:
            late.append((at + DELAY, mail, True))
    return run_of(rows)


def run_of(rows: list[tuple[bool, Judgement]]) -> Run:
    table = np.array([(is_spam, *judgement) for is_spam, judgement in rows], float)
    labels, evidence, probability, flagged, ready = table.reshape(-1, 5).T
    return Run(labels > 0, evidence, probability, flagged > 0, ready > 0)
