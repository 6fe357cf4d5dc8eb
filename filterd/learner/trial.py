"""A trial beside another filter: how the two verdicts in the history compare, and what the other's can teach."""

from collections import Counter
from itertools import product

from filterd import metrics
from filterd.control.requests import Cell, Comparison, Example, reported_label
from filterd.policy.other_filters import is_wrapped
from filterd.store.history import History
from filterd.store.ledger import Ledger
from filterd.values import LABELS, Label, Scored


def compare(history: History, ledger: Ledger, since: float) -> Comparison:
    counts, left_out, flagged = Counter[tuple[Label, Label, Label | None]](), 0, 0
    for page in history.compared(since):
        reports = ledger.reports_of([id for _, id, *_ in page])
        for _, id, verdict, other, is_comparable in page:
            flagged += other == "spam"
            if is_comparable:
                counts[other, _as_label(verdict), reported_label(reports.get(id, []))] += 1
            else:
                left_out += 1
    rows = {pair: [counts[*pair, label] for label in (*LABELS, None)] for pair in product(LABELS, LABELS)}
    return Comparison([Cell(other, own, sum(row), *row) for (other, own), row in rows.items()], left_out, flagged)


def examples(history: History, ledger: Ledger, times: list[int]) -> list[Example]:
    """These messages with the other filter's verdicts, which must not overrule mail that someone has sorted."""
    found = list(history.at(times))
    known = ledger.reported([scored.mail.id for scored in found])
    return [
        Example(mail.id, scored.other, mail.excerpt)
        for scored in found
        if scored.other and not ((mail := scored.mail).id in known or mail.is_empty or is_wrapped(mail.excerpt.header))
    ]


def count_report(scored: Scored, label: Label) -> None:
    if scored.other:
        if scored.other == _as_label(scored.result.verdict):
            metrics.TRIAL_REPORTS.inc("both" if scored.other == label else "neither")
        else:
            metrics.TRIAL_REPORTS.inc("other" if scored.other == label else "filterd")


def _as_label(verdict: str) -> Label:
    """Unsure mail is delivered as ham is."""
    return "spam" if verdict == "spam" else "ham"
