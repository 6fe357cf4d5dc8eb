"""The fields are as Rspamd 3.4, SpamAssassin 4.0, amavis 2.13 and Bogofilter 1.2 write them."""

import pytest

from filterd.mail.read import read
from filterd.policy.other_filters import LONGEST_HEADER, other_verdict
from tests.support import mail

STATUS = "X-Spam-Status: {}, score=7.1 required=5.0 tests=BAYES_99,\r\n\tHTML_MESSAGE autolearn=no version=4.0.1\r\n"
AMAVIS = "X-Virus-Scanned: Debian amavis at example.com\r\n"
TAGGED = AMAVIS + "X-Spam-Score: 3\r\nX-Spam-Status: {},\r\n score=3 tagged_above=2 required=6.31 tests=[A=3]\r\n"
BOGOSITY = "X-Bogosity: {}, tests=bogofilter, spamicity=0.520000, version=1.2.5\r\n"
EXTENDED = "X-Rspamd-Server: mx\r\nX-Spamd-Result: default: False [7.00 / 15.00];\r\n\tBAYES_SPAM(5.10)[99%]\r\n"
WRITTEN = [
    ("rspamd", "X-Spam: Yes\r\n", "spam"),
    ("rspamd", EXTENDED + "X-Rspamd-Action: add header\r\nX-Spam: Yes\r\n", "spam"),
    ("rspamd", EXTENDED + "X-Rspamd-Action: no action\r\n", "ham"),
    ("rspamd", "", "ham"),
    ("rspamd", "Deliver-To: Junk\r\nX-Spam: Yes\r\n", "spam"),
    ("spamassassin", "X-Spam-Flag: YES\r\n" + STATUS.format("Yes"), "spam"),
    ("spamassassin", STATUS.format("No"), "ham"),
    ("amavis", TAGGED.format("Yes"), "spam"),
    ("amavis", TAGGED.format("No"), "ham"),
    ("amavis", AMAVIS, "ham"),
    ("bogofilter", BOGOSITY.format("Spam"), "spam"),
    ("bogofilter", BOGOSITY.format("Unsure"), "ham"),
    ("bogofilter", BOGOSITY.format("Ham"), "ham"),
]


@pytest.mark.parametrize(("filter", "fields", "verdict"), WRITTEN)
def test_a_filters_verdict_is_read_and_never_reaches_the_model(filter, fields, verdict):
    raw = mail.ham(fields=fields)
    assert other_verdict(raw, filter) == other_verdict(raw.replace(b"\r", b"").lower()) == verdict
    assert read(raw) == read(mail.ham())


@pytest.mark.parametrize(
    ("filter", "fields", "verdict"),
    [
        ("rspamd", "X-Spam-Flag: YES\r\nX-Rspamd-Action: reject\r\n" + STATUS.format("Yes"), "ham"),
        ("rspamd", STATUS.format("No") + "X-Rspamd-Action: no action\r\nX-Spam: Yes\r\n", "spam"),
        (None, STATUS.format("No") + "X-Spam: Yes\r\n", "spam"),
        ("spamassassin", STATUS.format("No") + "X-Spam: Yes\r\n" + STATUS.format("Yes"), "ham"),
        ("spamassassin", STATUS.format("Yes") + STATUS.format("No"), "spam"),
        ("spamassassin", "X-Spam: Yes\r\n", None),
        ("bogofilter", STATUS.format("Yes"), None),
        ("rspamd", "Comments: a\r\n X-Spam: Yes\r\nOld-X-Spam: Yes\r\nX-Spam:\r\nYes: b\r\n\r\nX-Spam: Yes\r\n", "ham"),
        pytest.param("rspamd", "A: b\r\n" * (LONGEST_HEADER // 6) + "X-Spam: Yes\r\n", None, id="padded"),
    ],
)
def test_what_a_sender_wrote_is_not_taken_for_the_verdict(filter, fields, verdict):
    assert other_verdict(mail.ham(fields=fields), filter) == verdict


def test_mail_whose_subject_rspamd_may_have_rewritten_is_not_taken_for_ham_and_a_site_can_name_the_field():
    assert other_verdict(mail.spam(subject="*** SPAM *** Pills"), "rspamd") is None
    raw = mail.ham(fields="X-Rspamd-Action:\r\n\trewrite subject\r\n")
    assert other_verdict(raw, "rspamd", "x-rspamd-action") == "spam"
