import msgspec
import pytest

from filterd.doors.smtp.metrics import RELAY_FAILURES
from filterd.errors import NotFound, Refused, Unavailable
from filterd.mail.read import read
from filterd.values import Reporter
from tests.support import mail
from tests.support.relay import HANG_UP
from tests.support.wire import ALICE, BOB, forward_of

SPAM_TO, HAM_TO = "spam-k3v9@reports.example.com", "ham-k3v9@reports.example.com"


@pytest.fixture
def proxy(start_proxy):
    feedback = {"spam_addresses": [SPAM_TO], "ham_addresses": [HAM_TO]}
    return start_proxy(feedback=feedback, smtp={"local_domains": ["example.com"]})


@pytest.mark.parametrize(("to", "label"), [(SPAM_TO.upper(), "spam"), (HAM_TO, "ham")])
def test_each_attached_message_is_learned_and_nothing_is_relayed(proxy, capfd, to, label):
    attached = [mail.spam(1), mail.spam(2)]
    reply = proxy.connect().send(forward_of(*attached, to=to), sender=BOB, to=[to])
    assert reply == f"250 2.0.0 Learned 2 of 2 as {label}"
    assert [(asked.id, asked.label, asked.reporter) for asked in proxy.taught] == [
        (read(raw).id, label, Reporter(BOB)) for raw in attached
    ]
    assert (proxy.scored, proxy.relay.messages) == ([], [])
    assert "k3v9" not in (capfd.readouterr().err + "".join(proxy.relay.commands)).lower()


@pytest.mark.parametrize(
    ("kind", "labels"), [("abuse", ["spam"]), ("not-spam", ["ham"]), ("auth-failure", []), (" ", []), ("(not-spam", [])]
)
def test_an_abuse_report_teaches_what_its_type_says(proxy, kind, labels):
    reply = proxy.connect().send(forward_of(mail.spam(), feedback_type=kind), sender="", to=[SPAM_TO])
    assert (reply[:3], [asked.label for asked in proxy.taught]) == ("250" if labels else "550", labels)


def header_report(header, feedback_type="not-spam"):
    return forward_of(header, feedback_type=feedback_type).replace(b"message/rfc822", b"text/rfc822-headers")


def test_an_abuse_report_with_only_a_header_teaches_the_message_that_was_scored(proxy):
    proxy.connect().send(mail.ham())
    header = proxy.relay.messages[0].partition(b"\r\n\r\n")[0]
    assert proxy.connect().send(header_report(header), to=[SPAM_TO]) == "250 2.0.0 Learned 1 of 1 as ham"
    assert [(asked.id, asked.label) for asked in proxy.taught] == [(read(mail.ham()).id, "ham")]


@pytest.mark.parametrize("top", [b"", b"X-Filterd: spam; id=" + b"0" * 32 + b"\r\n"])
def test_the_header_of_an_unknown_message_is_learned_by_itself(proxy, monkeypatch, top):
    async def ask(request):
        if not request.excerpt:
            raise NotFound
        proxy.taught.append(request)

    monkeypatch.setattr(proxy, "ask", ask)
    assert proxy.connect().send(header_report(top + b"Subject: Tea\r\n"), to=[SPAM_TO]).startswith("250")
    assert [(asked.excerpt.text, asked.label) for asked in proxy.taught] == [(b"Tea", "ham")]


def test_a_header_in_a_bounce_is_no_report(proxy):
    assert proxy.connect().send(header_report(b"Subject: Tea\r\n", None), to=[SPAM_TO]).startswith("550")


def test_a_forged_report_without_the_secret_teaches_nothing(proxy):
    proxy.connect().send(forward_of(mail.ham(), to=SPAM_TO), sender=BOB, to=["spam@example.com"])
    assert (proxy.taught, len(proxy.relay.messages)) == ([], 1)


def test_a_forward_without_an_attachment_is_told_what_to_do(proxy):
    reply = proxy.connect().send(mail.spam(), to=[SPAM_TO])
    assert (reply[:3], "Forward as attachment" in reply, proxy.taught) == ("550", True, [])


@pytest.mark.parametrize(
    ("error", "reply"),
    [
        (Unavailable("busy"), "451 "),
        (Refused("the cap\r\nis reached"), "550 5.7.1 Learned 1 of 2 as spam: the cap??is"),
    ],
)
def test_250_is_only_for_a_report_that_is_wholly_acknowledged(proxy, monkeypatch, error, reply):
    async def ask(request):
        if request.id == read(mail.spam(1)).id:
            raise error

    monkeypatch.setattr(proxy, "ask", ask)
    assert proxy.connect().send(forward_of(mail.spam(1), mail.spam(2)), to=[SPAM_TO]).startswith(reply)


@pytest.mark.parametrize("to", [[ALICE, SPAM_TO, BOB], [SPAM_TO, ALICE, SPAM_TO], [HAM_TO, SPAM_TO, HAM_TO]])
def test_a_recipient_of_another_kind_is_deferred(proxy, to):
    wire = proxy.connect()
    assert wire.begin(to=to) == ["250", "250", "452", "250", "354"]
    assert wire.ask(forward_of(mail.spam()) + b".").startswith("250")
    assert len(proxy.taught + proxy.relay.messages) == 1


def test_the_secret_in_a_persons_copy_stays_out_of_the_history(proxy):
    raw = forward_of(mail.spam(), to=f"{ALICE}, {SPAM_TO.title()}")
    proxy.connect().send(raw)
    assert proxy.relay.messages[0].endswith(raw)
    assert proxy.scored[0].mail.id == read(raw).id
    assert b"k3v9" in msgspec.msgpack.encode(read(raw)).lower()
    assert b"k3v9" not in msgspec.msgpack.encode(proxy.scored).lower()


@pytest.mark.parametrize("replies", [None, {"CONNECT": "554 No"}, {"EHLO": "nonsense"}, {"MAIL": HANG_UP}])
def test_a_report_needs_no_relay(proxy, rise, replies):
    failures = [rise(RELAY_FAILURES, reason) for reason in ("connect", "greeting", "protocol", "closed")]
    if replies:
        proxy.relay.replies = replies
    else:
        proxy.relay.stop()
    assert proxy.connect().send(forward_of(mail.spam()), to=[SPAM_TO]) == "250 2.0.0 Learned 1 of 1 as spam"
    assert not any(failure() for failure in failures)


def test_without_a_relay_only_people_are_deferred(proxy, rise):
    failures = rise(RELAY_FAILURES, "connect")
    proxy.relay.stop()
    assert (proxy.connect().begin(to=[ALICE, BOB]), failures()) == (["250", "451", "451", "451"], 1)
    assert proxy.connect().begin(to=[ALICE, SPAM_TO]) == ["250", "451", "250", "354"]
