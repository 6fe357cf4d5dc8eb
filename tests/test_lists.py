import msgspec
import pytest

from filterd.config import Lists
from filterd.lists import Listing
from filterd.mail.excerpt import Excerpt, Mail
from filterd.values import Envelope

FRIEND = {"allow": {"senders": ["Friend@example.org"]}, "trusted_hosts": ["mx.example.com"]}


def match(lists, author="friend@example.org", results=(), **envelope):
    listing = Listing(msgspec.convert(lists, Lists, dec_hook=lambda kind, value: kind(value)))
    return listing.match(Mail("id", Excerpt(b"", b""), author, authentication=results), Envelope("smtp", **envelope))


@pytest.mark.parametrize(
    "field",
    [
        "mx.example.com; dmarc=pass (p=reject; dis=none) header.from=example.org",
        "MX.example.com 1; spf=fail smtp.mailfrom=x@example.net;\r\n\tdkim=pass (2048-bit key) header.d=example.org",
        'mx.example.com; spf = pass smtp.mailfrom="bounces@example.org"',
    ],
)
def test_an_allowed_sender_counts_when_a_listed_host_vouches_for_its_domain(field):
    assert match(FRIEND, results=(field,)) == "allow.senders: friend@example.org"
    assert match(FRIEND, results=(field,), first_hop=True) == "", "from the internet, the field itself is forged"


@pytest.mark.parametrize(
    "field",
    [
        "",
        "mx.example.net; dmarc=pass header.from=example.org",
        "mx.example.com; dmarc=fail header.from=example.org",
        "mx.example.com; dkim=pass header.d=example.net; dkim=fail header.d=example.org",
        "mx.example.com; dkim=pass header.d=ample.org",
        "mx.example.com; spf=pass smtp.helo=example.org",
        "mx.example.com; spf=none (a (b); dkim=pass header.d=example.org ) smtp.mailfrom=x@example.net",
        'mx.example.com; spf=none smtp.mailfrom="x; dkim=pass header.d=example.org "@example.net',
        'mx.example.com; spf=pass smtp.mailfrom="x@example.org "@example.net',
    ],
)
def test_a_forged_from_is_not_allowed(field):
    assert match(FRIEND, results=(field,)) == ""


def test_a_listed_network_vouches_for_from():
    lists = {"allow": {"domains": ["example.org"]}, "trusted_networks": ["192.0.2.0/24"]}
    assert match(lists, "a@sub.example.org", client="::ffff:192.0.2.7") == "allow.domains: example.org"
    assert match(lists, client="198.51.100.1") == match(lists, "a@notexample.org", client="192.0.2.7") == ""


def test_blocking_takes_from_or_the_envelope_sender():
    lists = {"block": {"domains": ["example.net"]}}
    assert match(lists, "a@example.net") == match(lists, sender="b@Mail.Example.NET") == "block.domains: example.net"


def test_one_listed_recipient_does_not_decide_for_the_others():
    lists = {"allow": {"recipients": ["sales@example.com"]}}
    assert match(lists, recipients=("Sales@example.com",)) == "allow.recipients: sales@example.com"
    assert match(lists, recipients=("sales@example.com", "other@example.com")) == match(lists) == ""


def test_the_most_specific_entry_decides():
    lists = {"allow": {"networks": ["2001:db8:1::/48"]}, "block": {"networks": ["2001:db8::/32"]}}
    assert match(lists, client="2001:db8:1::1") == "allow.networks: 2001:db8:1::/48"
    assert match(lists, client="2001:db8:2::1") == "block.networks: 2001:db8::/32"
