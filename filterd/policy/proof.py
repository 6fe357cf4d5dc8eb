"""Anyone can forge From, so a rule that helps a sender first asks `Proof.holds`.

To find out takes DNS queries. So a message is judged with an assumed answer, and `worker.proof` finds the true one only
if the two answers lead to different verdicts. A rule must therefore change nothing but its result.
"""

from filterd.config import Lists
from filterd.config.addresses import address_forms, ascii_domain, domains_of, spellings
from filterd.config.types import is_among
from filterd.mail.excerpt import Mail
from filterd.policy.authentication import passes
from filterd.values import Envelope


class Proof:
    """Whether the message comes from the domain in its From field. Ask last, when your rule would otherwise apply."""

    def __init__(self, answer: bool) -> None:
        self.answer = answer
        self.is_wanted = False  # a rule has asked, and has heard no

    def holds(self) -> bool:
        self.is_wanted = not self.answer
        return self.answer


def known_proof(lists: Lists, mail: Mail, envelope: Envelope) -> Proof:
    """What is known with no query: an earlier check, or the word of a network or a server that the site trusts."""
    return Proof(
        envelope.is_proven
        or is_among(envelope.client, lists.trusted_networks)
        or (bool(lists.trusted_hosts) and _has_trusted_pass(lists, mail, envelope))
    )


def _has_trusted_pass(lists: Lists, mail: Mail, envelope: Envelope) -> bool:
    # A server may copy the envelope sender into its field, where these characters could make it pose as a result.
    if not envelope.is_traced or set(envelope.sender) & set('();"'):
        return False
    hosts = {name for host in lists.trusted_hosts for name in spellings(host)}
    domains = domains_of(*address_forms(mail.author))
    return any(
        host.removesuffix(".") in hosts and ascii_domain(domain) in domains
        for field in mail.authentication
        for host, domain in passes(field)
    )
