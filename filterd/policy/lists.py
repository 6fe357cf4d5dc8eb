"""The allow and block lists. The most specific entry decides, and blocking wins a tie."""

from collections.abc import Iterable, Iterator

from filterd.config import Lists
from filterd.config.types import Network, address_forms, ascii_domain, spellings
from filterd.mail.authentication import passes
from filterd.mail.excerpt import Mail
from filterd.values import Envelope


class Listing:
    def __init__(self, lists: Lists) -> None:
        self.lists = lists
        self.is_empty = lists.allow == lists.block == Lists().allow
        self.hosts = {name for host in lists.trusted_hosts for name in spellings(host)}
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
            listed = []
            for recipient in envelope.recipients:
                if not (entries := among(side, "recipients", address_forms(recipient))):
                    return []
                listed += entries
            return listed

        author = address_forms(mail.author)
        claimed = author + address_forms(envelope.sender)
        proven = author if self._is_vouched_for(mail, envelope) else []
        yield from all_recipients("allow")
        senders = among("block", "senders", claimed) + among("allow", "senders", proven)
        yield from sorted(senders, key=lambda found: "+" not in found[1])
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
        # A server may copy the envelope sender into its field, where these characters could make it pose as a result.
        if not envelope.is_traced or set(envelope.sender) & set('();"'):
            return False
        domains = _domains(*address_forms(mail.author))
        return any(
            host.removesuffix(".") in self.hosts and ascii_domain(domain) in domains
            for field in mail.authentication
            for host, domain in passes(field)
        )


def _domains(*addresses: str) -> list[str]:
    """The domain of each address, and the domains above it."""
    names = [address.rpartition("@")[2].rstrip(".").split(".")[-10:] for address in addresses if "@" in address]
    return [".".join(labels[start:]) for labels in names for start in range(len(labels))]
