"""The allow and block lists. The most specific entry decides, and blocking wins a tie."""

import re
from collections.abc import Iterable, Iterator

from filterd.config import Lists
from filterd.config.types import Network
from filterd.mail.excerpt import Mail
from filterd.values import Envelope

# RFC 8601 2.7: for each method, the properties that name the domain which it checked.
CHECKED = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


class Listing:
    def __init__(self, lists: Lists) -> None:
        self.lists = lists
        self.is_empty = lists.allow == lists.block == Lists().allow
        self.names = {
            (side, kind): frozenset(getattr(getattr(lists, side), kind))
            for side in ("allow", "block")
            for kind in ("senders", "domains", "recipients")
        }

    def match(self, mail: Mail, envelope: Envelope) -> str:
        """The entry that decides, as "allow.senders: name@example.org", or an empty string."""
        if self.is_empty:
            return ""
        return next((f"{name}: {entry}" for name, entry in self._matches(mail, envelope)), "")

    def _matches(self, mail: Mail, envelope: Envelope) -> Iterator[tuple[str, str]]:
        def among(side: str, kind: str, candidates: Iterable[str]) -> list[tuple[str, str]]:
            return [(f"{side}.{kind}", name) for name in candidates if name in self.names[side, kind]]

        def all_recipients(side: str) -> list[tuple[str, str]]:
            # One listed recipient must not decide for the others.
            listed = among(side, "recipients", map(str.lower, envelope.recipients))
            return listed if len(listed) == len(envelope.recipients) else []

        claimed = [mail.author, envelope.sender.lower()]
        proven = [mail.author] if self._is_vouched_for(mail, envelope) else []
        yield from all_recipients("allow")
        yield from among("block", "senders", claimed)
        yield from among("allow", "senders", proven)
        domains = among("block", "domains", _domains(*claimed)) + among("allow", "domains", _domains(*proven))
        yield from sorted(domains, key=lambda found: -found[1].count("."))
        networks: list[tuple[str, Network]] = [
            (f"{side}.networks", network)
            for side in ("block", "allow")
            for network in getattr(self.lists, side).networks
            if network.holds(envelope.client)
        ]
        yield from sorted(networks, key=lambda found: -found[1].block.prefixlen)
        yield from all_recipients("block")

    def _is_vouched_for(self, mail: Mail, envelope: Envelope) -> bool:
        if any(network.holds(envelope.client) for network in self.lists.trusted_networks):
            return True
        return not envelope.first_hop and any(
            host in self.lists.trusted_hosts and domain in _domains(mail.author)
            for field in mail.authentication
            for host, domain in _passes(field)
        )


def _domains(*addresses: str) -> list[str]:
    """The domain of each address, and the domains above it."""
    names = [address.rpartition("@")[2].rstrip(".").split(".")[-10:] for address in addresses if "@" in address]
    return [".".join(labels[start:]) for labels in names for start in range(len(labels))]


def _passes(field: str) -> Iterator[tuple[str, str]]:
    """The checking host and the checked domain of each pass in an Authentication-Results field (RFC 8601 2.2)."""
    host, *results = _without_comments(field.lower()).split(";")
    for result in results:
        (method, outcome), *properties = re.findall(r"(?<!\S)([\w.-]+)\s*=\s*(\S*)", result) or [("", "")]
        for name, value in properties:
            if outcome == "pass" and name in CHECKED.get(method, ()):
                yield (host.split() or [""])[0], value.rpartition("@")[2]


def _without_comments(field: str) -> str:
    """Comments and quoted strings repeat the sender's own words, which must not be able to pose as a result."""
    kept, depth, quoted = [], 0, False
    for character in re.sub(r"\\.", "_", field):
        if character == '"' and not depth:
            quoted = not quoted
        elif quoted:
            kept.append("_" if character in ";=" or character.isspace() else character)
        elif character in "()":
            depth = max(0, depth + (1 if character == "(" else -1))
            kept.append(" ")
        elif not depth:
            kept.append(character)
    return "".join(kept)
