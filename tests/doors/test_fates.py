"""Where is my mail? The real Postfix with each shipped set-up, and what the API and the review page then say."""

import contextlib
import smtplib
from email.header import Header
from urllib.parse import urlencode

import pytest

from filterd.worker import attempts
from tests.doors.http.test_review import Reader
from tests.support import mail
from tests.support.framed import postfix_with
from tests.support.postfix import Postfix, shipped
from tests.support.programs import eventually, free_port
from tests.support.relay import Relay
from tests.support.wire import ALICE, BOB, send

NOBODY = "nobody@example.com"
REFUSING = {"action": "reject", "lists": {"block": {"senders": ["blocked@example.net"]}}}
BOB_IS_BUSY = f"smtpd_recipient_restrictions = check_recipient_access inline:{{ {{ {BOB} = 450 4.2.1 Later }} }}\n"
# This acts on the message as it returns from the proxy.
DEFERRING = "header_checks = regexp:$config_directory/header_checks\n"
FILES = {"header_checks": "/^X-Defer:/ REJECT 4.7.0 Later"}


def subject(name):
    return f"会议通知，请确认！（{name}）…"


def offer(port, name, to, fields=""):
    """The name is in the address, the Subject and the From field."""
    address = f"{name}@example.net"
    author = f"{Header(f'王 {name.upper()}氏', 'utf-8').encode()} <{address}>"
    raw = mail.message(name, Header(subject(name), "utf-8", 900).encode(), author, fields=fields)
    with contextlib.suppress(smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError, smtplib.SMTPSenderRefused):
        send(port, raw, sender=address, to=to)


def found(daemon, text):
    messages = daemon.call("GET", f"/v1/messages?{urlencode({'q': text, 'order': 'newest'})}")["messages"]
    return sorted((each["fate"], each["by"], each["tries"], *each["recipients"]) for each in messages)


@contextlib.contextmanager
def hooked(hook, start_daemon, database):
    """The daemon, and the port that stands for port 25."""
    if hook == "milter":
        daemon = start_daemon(database=database, milter={"listen": free_port()}, **REFUSING)
        postfix = postfix_with(daemon.settings["milter"]["listen"], BOB_IS_BUSY)
    else:
        edge = {"local_domains": ["example.com"], "forward": "proxy_v2"} if hook == "behind-filterd" else {}
        daemon = start_daemon(database=database, smtp=edge, **REFUSING)
        postfix = Postfix(DEFERRING, shipped(f"postfix/{hook}.master.cf", daemon), FILES)
    with postfix:
        yield daemon, daemon.smtp_port if hook == "behind-filterd" else postfix.port


@pytest.mark.parametrize("hook", ["milter", "before-queue", "behind-filterd"])
def test_each_message_is_found_by_its_sender_and_its_subject_and_shows_its_fate(hook, start_daemon, database):
    passer = "filterd" if hook == "milter" else "relay"
    with hooked(hook, start_daemon, database) as (daemon, port):
        offer(port, "welcome", [ALICE])
        offer(port, "stranger", [NOBODY])
        offer(port, "mistyped", [NOBODY, ALICE])
        offer(port, "blocked", [ALICE])
        for _ in range(3):
            offer(port, "patient", [BOB], "X-Defer: yes\r\n")
        expected = {
            "welcome": ([("delivered", passer, 1, ALICE)], "delivered", ""),
            "stranger": ([("refused", "relay", 1, NOBODY)], "refused by the mail server", "User unknown"),
            "mistyped": ([("delivered", passer, 1, ALICE), ("refused", "relay", 1, NOBODY)], "refused by", "5.1.1"),
            "blocked": ([("refused", "filterd", 1, ALICE)], "refused by filterd", "550 5.7.1 Refused as spam"),
            "patient": (
                [("deferred", "relay", 3, BOB)],
                "deferred by the mail server, 3 tries",
                "Later",
            ),
        }
        eventually(lambda: found(daemon, "patient") == expected["patient"][0])
        reader = Reader(daemon).log_in()
        for name, (rows, fate, reply) in expected.items():
            # Mail whose every recipient is turned away is never sent, so nobody sees its header.
            was_sent = name != "stranger" and (name, hook) != ("patient", "milter")
            for text in [f"<{name}@example.net>", *[f"王 {name}氏", subject(name)] * was_sent]:
                assert found(daemon, text) == rows, text
                listed = reader.ask(f"/?{urlencode({'q': text})}").text.partition('class="rows')[2]
                assert fate in listed
                assert reply in listed
        assert "queue" in daemon.call("GET", "/v1/messages?q=welcome")["messages"][0]["reply"]
        assert [line for line in daemon.events("turned_away") if "stranger" in line and "User unknown" in line]


def test_mail_that_was_deferred_at_each_step_ends_as_one_delivered_row(daemon):
    offer(daemon.smtp_port, "patient", [ALICE])
    assert found(daemon, "patient") == [("deferred", "filterd", 1)]
    with Relay(daemon.relay_port, replies={"RCPT": "450 4.2.0 Greylisted"}):
        offer(daemon.smtp_port, "patient", [ALICE])
    assert found(daemon, "patient") == [("deferred", "relay", 2, ALICE)]
    with Relay(daemon.relay_port):
        offer(daemon.smtp_port, "patient", [ALICE])
        assert found(daemon, "patient") == [("delivered", "relay", 3, ALICE)]
        offer(daemon.smtp_port, "patient", [ALICE])
    assert len(found(daemon, "patient")) == 2


def test_a_milter_does_not_guess_the_fate_of_mail_that_it_was_not_shown(start_daemon):
    daemon = start_daemon(milter={"listen": free_port()})
    with postfix_with(daemon.settings["milter"]["listen"], "smtpd_end_of_data_restrictions = defer\n") as postfix:
        for _ in range(2):
            offer(postfix.port, "patient", [ALICE])
        eventually(lambda: found(daemon, "patient") == [("scanned", "", 2, ALICE)])
    assert "stopped, 2 tries" in Reader(daemon).log_in().ask("/").text


def test_a_secret_report_address_is_not_recorded(start_daemon):
    secret = "spam-hush@example.com"
    daemon = start_daemon(milter={"listen": free_port()}, feedback={"spam_addresses": [secret]})
    with postfix_with(daemon.settings["milter"]["listen"]) as postfix:
        offer(postfix.port, "reporter", [secret])
        assert eventually(lambda: found(daemon, "reporter")) == [("refused", "relay", 1, "report@invalid")]
    assert "hush" not in daemon.log + str(daemon.call("GET", "/v1/messages"))


def test_a_flood_of_attempts_is_counted_but_fills_neither_the_log_nor_the_history(start_daemon):
    daemon, flood = start_daemon(workers=1), attempts.BURST + 1000
    with Relay(daemon.relay_port, replies={"RCPT": "550 5.1.1 Unknown"}):
        for first in range(0, flood, 100):
            offer(daemon.smtp_port, "flood", [f"guess{first + number}@example.com" for number in range(100)])
    assert daemon.metric("filterd_turned_away_total") == flood
    assert attempts.BURST <= len(daemon.events("turned_away")) < flood
