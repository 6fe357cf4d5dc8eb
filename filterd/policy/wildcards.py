"""List entries with `*` and `?`. An address is tried only against those that could have its domain."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from filterd.config.addresses import domains_of


class Wildcards:
    def __init__(self, entries: Iterable[str]) -> None:
        self.by_domain: dict[str, list[str]] = defaultdict(list)
        for entry in sorted(filter(has_wildcard, entries)):
            self.by_domain[fixed_domain(entry)].append(entry)

    def matching(self, addresses: list[str]) -> list[str]:
        if not self.by_domain:
            return []
        return [
            entry
            for address in filter(None, addresses)  # a bounce has no sender
            for domain in ("", *domains_of(address))
            for entry in self.by_domain.get(domain, ())
            if _pattern(entry).match(address)
        ]


def has_wildcard(entry: str) -> bool:
    return "*" in entry or "?" in entry


def fixed_domain(entry: str) -> str:
    """The whole labels after the last wildcard.

    >>> [fixed_domain(entry) for entry in ("*.smith@example.org", "*@mail*.example.org", "ann@*")]
    ['example.org', 'example.org', '']
    """
    end = re.split(r"[*?]", entry)[-1]
    return end.rpartition("@")[2] if "@" in end else end.partition(".")[2] if "@" in entry else ""


@cache
def _pattern(entry: str) -> re.Pattern[str]:
    """fnmatch never goes back on what a `*` has matched, so the time is linear in the address."""
    return re.compile(fnmatch.translate(entry.replace("[", "[[]")))
