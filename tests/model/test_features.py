import pytest

from filterd.mail.read import read
from filterd.model.features import FACTS, features
from tests.support.mail import message


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("", []),
        ("Reply-To: Someone <else@EXAMPLE.org>\r\n", []),
        ("Reply-To: <x@example.net>\r\n", ["Reply-To is in another domain than From"]),
        ("Authentication-Results: mx.example.com; spf=pass; dmarc=fail\r\n", ["authentication failed"]),
        ("Authentication-Results: mx.example.com; dkim=pass\r\n", []),
        ("In-Reply-To: <1@example.com>\r\n", ["a reply"]),
        ("Content-Type: text/html\r\n", ["HTML only"]),
    ],
)
def test_the_facts_of_a_message_are_found(fields, expected):
    facts = features(read(message("Hello", fields=fields)).excerpt).facts
    assert [yes for (_, yes), fact in zip(FACTS, facts, strict=True) if fact] == expected
