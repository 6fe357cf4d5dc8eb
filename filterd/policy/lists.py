"""The allow and block lists. The most specific entry decides, and blocking wins a tie."""

from collections.abc import Iterable, Iterator

from filterd.config import Lists
from filterd.config.addresses import address_forms, domains_of
from filterd.config.types import Network
from filterd.mail.excerpt import Mail
from filterd.policy.proof import Proof
from filterd.policy.wildcards import Wildcards, fixed_domain, has_wildcard
from filterd.values import Envelope


class Listing:
    def __init__(self, lists: Lists) -> None:
        self.lists = lists
        self.is_empty = lists.allow == lists.block == Lists().allow
        self.names = {
            (side, kind): frozenset(getattr(getattr(lists, side), kind))
            for side in ("allow", "block")
            for kind in ("senders", "domains", "recipients")
        }
        self.wildcards = {key: Wildcards(names) for key, names in self.names.items()}

    def match(self, mail: Mail, envelope: Envelope, proof: Proof) -> str:
        """The entry that decides, as "allow.senders: name@example.org", or an empty string."""
        if not self.is_empty:
            for name, entry in self._matches(mail, envelope):
                if name not in ("allow.senders", "allow.domains") or proof.holds():
                    return f"{name}: {entry}"
        return ""

    def _matches(self, mail: Mail, envelope: Envelope) -> Iterator[tuple[str, str]]:
        def among(side: str, kind: str, candidates: Iterable[str]) -> list[tuple[str, str]]:
            return [(f"{side}.{kind}", name) for name in candidates if name in self.names[side, kind]]

        def like(side: str, kind: str, addresses: list[str]) -> list[tuple[str, str]]:
            return [(f"{side}.{kind}", entry) for entry in self.wildcards[side, kind].matching(addresses)]

        def all_recipients(side: str) -> list[tuple[str, str]]:
            # One listed recipient must not decide for the others.
            listed = []
            for recipient in envelope.recipients:
                forms = address_forms(recipient)
                if not (entries := among(side, "recipients", forms) or like(side, "recipients", forms)):
                    return []
                listed += entries
            return listed

        author = address_forms(mail.author)
        claimed = author + address_forms(envelope.sender)
        yield from all_recipients("allow")
        senders = among("block", "senders", claimed) + among("allow", "senders", author)
        yield from sorted(senders, key=lambda found: "+" not in found[1])
        domains = among("block", "domains", domains_of(*claimed)) + among("allow", "domains", domains_of(*author))
        patterns = like("block", "senders", claimed) + like("allow", "senders", author)
        yield from sorted(domains + patterns, key=lambda found: _breadth(found[1]))
        networks: list[tuple[str, Network]] = [
            (f"{side}.networks", network)
            for side in ("block", "allow")
            for network in getattr(self.lists, side).networks
            if network.holds(envelope.client)
        ]
        yield from sorted(networks, key=lambda found: -found[1].block.prefixlen)
        yield from all_recipients("block")


def _breadth(entry: str) -> tuple[int, int]:
    """A pattern ranks just before the domain that it lies in, and among its like by how much of it is fixed."""
    if not has_wildcard(entry):
        return -entry.count("."), 0
    return -fixed_domain(entry).count("."), -len(entry.replace("*", ""))
