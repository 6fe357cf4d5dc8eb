import msgspec
import pytest

from filterd.config import Lists
from filterd.mail.read import read
from filterd.policy.lists import Listing
from filterd.policy.proof import known_proof
from filterd.values import Envelope

FRIEND = {"allow": {"senders": ["Friend@example.org"]}, "trusted_hosts": ["mx.example.com"]}
PASS = "mx.example.com; dkim=pass header.d=example.org"


def match(lists, author="friend@example.org", results=(), below="", is_traced=True, **envelope):
    listing = Listing(msgspec.convert(lists, Lists, dec_hook=lambda kind, value: kind(value)))
    above = "".join(f"Authentication-Results: {field}\r\n" for field in results)
    mail = read(f"{above}Received: by mx.example.com\r\n{below}From: {author}\r\n\r\nHello".encode())
    envelope = Envelope("smtp", is_traced=is_traced, **envelope)
    return listing.match(mail, envelope, known_proof(listing.lists, mail, envelope))


@pytest.mark.parametrize(
    "field",
    [
        "mx.example.com; dmarc=pass (p=reject; dis=none) header.from=example.org",
        "MX.example.com 1; spf=fail smtp.mailfrom=x@example.net;\r\n\tdkim=pass (2048-bit key) header.d=example.org",
        'mx.example.com; spf = pass smtp.mailfrom="bounces@example.org"',
        'mx.example.com; dkim=fail reason="a; (b" header.d=a.net; dkim/1=pass header.i=@example.org header.b=a/+=',
        '"mx.example.com." (a (b) \\)); iprev=pass smtp.remote-ip=2001:db8::1; dkim=pass header.d=Example.ORG.',
    ],
)
def test_an_allowed_sender_counts_when_a_listed_host_vouches_for_its_domain(field):
    assert match(FRIEND, results=(field,)) == "allow.senders: friend@example.org"
    assert match(FRIEND, results=(field,), is_traced=False) == "", "the sender may have written Received too"
    assert match(FRIEND, below=f"Authentication-Results: {field}\r\nReceived: by mx.example.com\r\n") == ""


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
        "mx.example.com; dkim=pass header.d=example.net header.i=@example.org",
        "mx.example.com; dkim=pass header.d=example.net header.d=example.org",
        *(
            PASS.replace(";", f"{extra};")
            for extra in (" x", " 2", "/1A2B", "\x01", "\x7f", "\N{SOFT HYPHEN}", "\ufe0f")
        ),
        *(PASS + extra for extra in (" x", ";", "; x", " (", " )", " )(", ' "', " x=y", " (" + "x" * 4000 + ")")),
    ],
)
def test_a_forged_from_is_not_allowed(field):
    assert match(FRIEND, results=(field,)) == ""


@pytest.mark.parametrize(
    "tag", ["i=a=3B=20dkim=3Dpass@example.net", "i\r\n = a=3\r\n b@example.net", "d=example.org(.a"]
)
def test_a_signature_whose_words_could_pose_as_a_result_spoils_the_field(tag):
    assert match(FRIEND, results=(PASS,), below="DKIM-Signature: v=1; i=news=3Dexample.org@example.net; b=AA==\r\n")
    assert not match(FRIEND, results=(PASS,), below=f"DKIM-Signature: v=1; {tag}; b=AA==\r\n")
    assert not match(FRIEND, results=(PASS,), below="A: b\r\n" * 20_000 + f"DKIM-Signature: {tag}\r\n")


def test_so_does_such_an_envelope_sender():
    assert not match(FRIEND, results=(PASS,), sender='"); dkim=pass header.d=example.org ("@example.net')


SPELLINGS = ["bücher.example", "BÜCHER.example.", "XN--bcher-kva.example.", "bu\N{COMBINING DIAERESIS}cher。example"]


@pytest.mark.parametrize("listed", SPELLINGS)
@pytest.mark.parametrize("written", SPELLINGS)
def test_a_domain_matches_however_it_is_spelled(listed, written):
    address = f"Sales+web@{written}"
    assert match({"block": {"domains": [listed]}}, f"a@shop.{written}")
    assert match({"block": {"senders": [f"sales@{listed}"]}}, sender=address)
    assert match({"allow": {"recipients": [f"sales@{listed}"]}}, recipients=(address, f'"sales"@{written}'))
    allowed = {"allow": {"senders": [f"sales@{listed}"]}, "trusted_hosts": [f"mx.{listed}"]}
    assert match(allowed, address, (f"mx.xn--bcher-kva.example; dkim=pass header.d={written}",))


def test_a_sharp_s_is_a_letter_of_its_own():
    lists = {"block": {"domains": ["faß.example"]}}
    assert match(lists, "a@xn--fa-hia.example") and not match(lists, "a@fass.example")


def test_an_entry_with_a_detail_names_that_address_alone_and_is_the_more_specific():
    lists = FRIEND | {"allow": {"senders": ["a+bills@example.org"]}, "block": {"senders": ["a@example.org"]}}
    assert match(lists, "a+bills@example.org", (PASS,)) == "allow.senders: a+bills@example.org"
    assert match(lists, "a+news@example.org", (PASS,)) == "block.senders: a@example.org"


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


@pytest.mark.parametrize(
    ("pattern", "matching", "others"),
    [
        (
            "*@example.net",
            ["a@example.net", "A+b@Example.NET."],
            ["a@b.example.net", "a@example.net.example", "a@anexample.net"],
        ),
        ("*@*.example.net", ["a@b.example.net", "a@c.b.example.net"], ["a@example.net", "a.b@anexample.net"]),
        ("news-??@bücher.example", ["news-01+x@xn--bcher-kva.example"], ["news-1@bücher.example"]),
        ("*.smith@example.net", ["ann.smith@example.net"], ["annxsmith@example.net"]),
        ("*example.net", ["a@example.net", "a@anexample.net"], ["a@example.network"]),
        ("ann@*", ["ann@example.net"], ["joann@example.net"]),
        ("[a]*@example.net", ["[a]b@example.net"], ["ab@example.net"]),
        ("*a" * 100 + "b@*", ["a" * 200 + "b@example.net"], ["a" * 900 + "@example.net"]),  # fatal to backtracking
    ],
)
def test_wildcards_match_the_whole_address(pattern, matching, others):
    for address in matching + others:
        assert bool(match({"block": {"senders": [pattern]}}, sender=address)) == (address in matching), address
        assert bool(match({"allow": {"recipients": [pattern]}}, recipients=(address,))) == (address in matching)


def test_a_pattern_needs_proof_to_allow_and_gives_way_to_what_is_narrower():
    def decides(allow, block, results=(PASS,)):
        return match(FRIEND | {"allow": allow, "block": block}, results=results).partition(".")[0]

    everyone = {"senders": ["*@example.org"]}
    assert decides(everyone, {}) == "allow" and decides(everyone, {}, results=()) == ""
    assert decides(everyone, {"domains": ["example.org"]}) == "allow"
    assert decides(everyone, {"senders": ["fr*@example.org"]}) == decides(everyone, everyone) == "block"
    assert decides({"senders": ["friend@example.org"]}, everyone) == "allow"
    assert decides({"domains": ["example.org"]}, {"senders": ["*@*.org"]}) == "allow"
