"""Whose report of a message counts: that of the highest rank, and within a rank the latest.

A reporter has at most one report of a message. The functions take and give all its reports, the one that counts first
and each with its excerpt. They do no I/O, and never look at a weight.
"""

from itertools import takewhile

from filterd.learner.twins import same_body
from filterd.values import Rank, Report

MOST_OTHERS = 16  # reporters remembered for one message, besides the one whose report counts


def agree(one: Report, other: Report) -> bool:
    return one.label == other.label and same_body(one.excerpt, other.excerpt)


def adding(new: Report, reports: list[Report]) -> list[Report]:
    """The reports once `new` has come, and has replaced its reporter's earlier one."""
    peers = [report for report in reports if report.reporter.rank == new.reporter.rank]
    # Every run of an import has a new name, and the name of the first must still take its report back.
    if peers and agree(new, peers[0]) and (new.reporter == peers[0].reporter or new.reporter.rank == Rank.IMPORT):
        return reports
    return ranked([new, *(report for report in reports if report.reporter != new.reporter)], reports)


def ranked(reports: list[Report], before: list[Report]) -> list[Report]:
    """Order reports, given the latest first.

    The one that counted `before` stays in front of those that only agree with it, so that nothing is learned twice.
    The administrator's is always in front, since it protects the label.
    """
    order = sorted(reports, key=lambda report: -report.reporter.rank)
    leading = list(takewhile(lambda report: agree(report, order[0]), order))
    if before and before[0] in leading and order[0].reporter.rank < Rank.ADMIN:
        order.remove(before[0])
        order.insert(0, before[0])
    return order[: 1 + MOST_OTHERS]
