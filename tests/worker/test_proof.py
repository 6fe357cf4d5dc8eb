"""DKIM and SPF, against a real DNS server."""

import asyncio
import base64

import nacl.signing
import pytest

from filterd.config import ProofSettings
from filterd.config.types import NameServer, Network
from filterd.mail.read import read
from filterd.worker.proof import MOST_SIGNATURES, Prover
from filterd.worker.spf import MOST_QUERIES
from tests.support.dns import key_and_record, name_server, sign
from tests.support.mail import message
from tests.support.pem import dkim_key_and_record

EDWARDS = nacl.signing.SigningKey(bytes(32))
PERMITTED = "192.0.2.1"


def letter(author="ann@example.org", **options):
    return message("See you at  four.", sender=author, **options)


@pytest.fixture(scope="module")
def weak():
    return dkim_key_and_record(768)


@pytest.fixture(scope="module")
def dns(weak):
    record = key_and_record()[1]
    signers = ["mail.example.org", "mail.example.net", "github.io", "a.github.io", "co.uk", "xn--bcher-kva.example"]
    texts = {f"test._domainkey.{domain}": record for domain in signers} | {
        "weak._domainkey.example.org": weak[1],
        "trial._domainkey.example.org": f"{record}; t=s:y",
        "revoked._domainkey.example.org": "v=DKIM1; p=",
        "ed._domainkey.example.org": f"v=DKIM1; k=ed25519; p={base64.b64encode(bytes(EDWARDS.verify_key)).decode()}",
        "_dmarc.example.net": "v=DMARC1; p=none; adkim=s; aspf=s",
        "example.org": "v=spf1 include:example.net mx ip6:2001:db8::/32 -all",
        "bounces.example.org": "v=spf1 redirect=example.net",
        "example.net": f"v=spf1 ip4:{PERMITTED} ~all",
        "mail.example.net": "v=spf1 redirect=example.net",
        "loop.example.org": "v=spf1 include:loop.example.org +all",
        "broken.example.org": "v=spf1 -a:refused.invalid +all",
        "wide.example.org": "v=spf1 " + " ".join(f"mx:{n}.example.org" for n in range(9)) + " +all",
    }
    lines = ["mx-host=example.org,mx.example.org", "host-record=mx.example.org,192.0.2.25"]
    lines += [f"mx-host={n}.example.org,{m}.{n}.example.org" for n in range(9) for m in range(9)]
    with name_server(texts, lines) as server:
        yield server


@pytest.fixture(scope="module")
def proves(dns):
    prover = Prover(ProofSettings(resolver=NameServer(dns.address), timeout=15, gateways=(Network("2001:db8::9"),)))
    yield lambda raw, client="", sender="": asyncio.run(prover.proves(raw, read(raw).author, client, sender))
    prover.reader.close()


@pytest.mark.parametrize(
    ("author", "signer", "expected"),
    [
        ('"Lee, Ann (bob@example.net)" <Ann@Example.org>', "example.org", True),
        ("ann@example.org <ann@example.org>", "mail.example.org", True),
        ("ann@news.example.org", "example.org", True),
        ("ann@bücher.example", "xn--bcher-kva.example", True),
        ("ann@example.net", "example.net", True),
        ("ann@a.github.io", "a.github.io", True),
        ("ann@example.net", "mail.example.net", False),  # its DMARC record is strict
        ("ann@example.org", "example.net", False),
        ("ann@b.github.io", "a.github.io", False),
        ("ann@b.github.io", "github.io", False),
        ("ann@example.co.uk", "co.uk", False),
        ("ann@example.org, bob@example.net", "example.org", False),
        ("ann@example.org\r\nFrom: bob@example.net", "example.org", False),
        ("", "example.org", False),
    ],
)
def test_a_signature_must_be_aligned_with_the_one_author(proves, author, signer, expected):
    assert proves(sign(letter(author), signer)) == expected


@pytest.mark.parametrize("form", [b"simple", b"relaxed"])
def test_what_delivery_adds_does_no_harm_and_any_other_change_does(proves, form):
    raw = sign(letter(), canonicalize=(form, form), length=True)
    assert proves(b"X-Filterd: ham\r\nReceived: by mx.example.com\r\n" + raw)
    assert proves(b"From ann Mon Jan  4 10:00:00 2027\n" + raw.replace(b"\r", b""))
    assert not proves(raw.replace(b"four", b"five"))
    assert not proves(raw + b"Added after the signed length.\r\n")
    for field in (b"Subject: Win", b"From: boss@example.org", b"From : boss@example.org", b"no field"):
        assert not proves(field + b"\r\n" + raw), field


def test_only_strong_keys_in_earnest_count(proves, weak):
    edwards = base64.b64encode(bytes(EDWARDS))
    assert proves(sign(letter(), selector="ed", key=edwards, signature_algorithm=b"ed25519-sha256"))
    assert not proves(sign(letter(), selector="weak", key=weak[0]))
    assert not proves(sign(letter(), signature_algorithm=b"rsa-sha1"))
    for selector in ("trial", "revoked", "missing", "x" * 70):
        assert not proves(sign(letter(), selector=selector)), selector


def test_a_good_signature_counts_among_foreign_and_broken_ones(proves):
    raw = sign(letter())
    for _ in range(MOST_SIGNATURES):
        raw = b"DKIM-Signature: nonsense\r\n" + sign(raw, "example.net")
    assert proves(sign(raw, selector="revoked"), PERMITTED, "ann@broken.example.org")


def test_long_runs_of_spaces_are_verified_in_time(proves):
    raw = sign(letter(), canonicalize=(b"relaxed", b"relaxed"))
    assert proves(raw.replace(b"at  four", b"at" + b" " * 1_000_000 + b"four"))


@pytest.mark.parametrize(
    ("client", "sender", "expected"),
    [
        (PERMITTED, "bob@example.org", True),
        (PERMITTED, "b@Bounces.example.org", True),
        ("192.0.2.25", "ann@example.org", True),
        ("2001:db8::1", "ann@example.org", True),
        ("2001:db8::9", "ann@example.org", False),  # a gateway
        ("192.0.2.2", "ann@example.org", False),
        ("192.0.2.2", "ann@bounces.example.org", False),
        (PERMITTED, "ann@example.net", False),
        (PERMITTED, "ann@example.net@none.example.org", False),
        (PERMITTED, "ann@loop.example.org", False),
        (PERMITTED, "ann@broken.example.org", False),
        (PERMITTED, "", False),
        ("", "ann@example.org", False),
        ("list", "ann@example.org", False),
        ("nonsense", "ann@example.org", False),
    ],
)
def test_spf_must_pass_for_an_aligned_sender(proves, client, sender, expected):
    assert proves(letter(), client, sender) == expected


def test_spf_also_needs_one_author_and_the_alignment_that_the_domain_asks_for(proves):
    assert not proves(letter(fields="From: ann@example.org\r\n"), PERMITTED, "ann@example.org")
    assert not proves(letter(fields="\ufeffFrom: ann@example.org\r\n"), PERMITTED, "ann@example.org")
    assert not proves(letter("ann@example.net"), PERMITTED, "ann@mail.example.net")


def test_a_message_can_ask_for_only_so_many_queries_and_they_are_cached(dns, proves):
    raw = letter()
    for number in range(10):
        raw = sign(raw, selector=f"s{number}")
    for most in (MOST_SIGNATURES + MOST_QUERIES + 1, 0):
        before = len(dns.queries)
        assert not proves(raw, PERMITTED, "ann@wide.example.org")
        assert len(dns.queries) - before == most
