"""SPF (RFC 7208), which pyspf evaluates.

pyspf would wait for each DNS answer in a thread. Here it stops when it lacks one, and runs again once that has come.
"""

import asyncio
from typing import Any

import spf

from filterd.worker.resolver import Resolver

MOST_QUERIES = 30  # RFC 7208 4.6.4 allows 10 terms that query, and an `mx` takes one more query for each host

Answers = dict[tuple[str, str], list[Any]]


class Unanswered(Exception):
    """Its arguments are a name and a record type."""


class Query(spf.query):  # type: ignore[misc]
    answers: Answers

    def dns(self, name: str, qtype: str, cnames: object = None, ignore_void: bool = False) -> list[Any]:
        if (name, qtype) not in self.answers:
            raise Unanswered(name, qtype)
        return self.answers[name, qtype]


async def spf_passes(resolver: Resolver, client: str, sender: str) -> bool:
    """Raises DNSException."""
    answers: Answers = {}
    while len(answers) <= MOST_QUERIES:
        try:
            return await asyncio.to_thread(_passes, client, sender, answers)
        except Unanswered as question:
            name, kind = question.args
        answers[name, kind] = [_value(record, kind) for record in await resolver.records(name, kind)]
    return False


def _passes(client: str, sender: str, answers: Answers) -> bool:
    try:
        query = Query(client, sender, "unknown")
        query.answers = answers
        return bool(query.check()[0] == "pass")
    except (spf.PermError, ValueError):  # the client is no address, or a record is not text
        return False


def _value(record: Any, kind: str) -> object:
    """A record as pyspf wants it."""
    if kind == "MX":
        return record.preference, record.exchange.to_text()
    return record.strings if kind == "TXT" else record.to_text().removesuffix(".")
