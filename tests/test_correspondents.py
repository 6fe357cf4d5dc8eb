"""Whom users write to, as their Sent folders show it."""

import mailbox
import time

import pytest

from filterd.config import Settings
from filterd.mail.read import read
from filterd.policy.correspondents import correspondent_clue, entries_of
from filterd.policy.personal_table import PersonalTable, key_of
from filterd.values import Envelope, Result, Scored
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.feedback import User, account
from tests.support.programs import eventually

ALICE = "alice@example.com"


def letter(to, fields="", make=mail.ham):
    return make(to, sender=ALICE, to=to, fields=f"Message-ID: <for-{to}>\r\n{fields}")


def scored(raw, *recipients):
    return Scored(0, Envelope("milter", recipients=recipients), read(raw), Result("", "ham", 0, 0, 0))


def entries(raw, *recipients):
    found = entries_of(Settings(), ALICE, raw, scored(raw, *recipients))
    return [each.name if each.kind == "correspondent" else each.kind for each in found]


def test_the_envelope_names_the_recipients_and_failing_that_the_header():
    raw = letter("a@example.org", f'Cc: "b@example.org" <C+x@Example.org>, {ALICE}\r\nBcc: d@example.org\r\n')
    assert entries(raw) == ["sent", "a@example.org", "c@example.org", "d@example.org"]
    assert entries(raw, "e@example.org") == ["sent", "e@example.org"]
    assert entries(raw, *(f"{n}@example.org" for n in range(51))) == ["sent"]
    assert entries(letter("a@example.org", "Cc: " + "(" * 5000 + "\r\n"))[0] == "sent"


@pytest.mark.parametrize(
    ("field", "counts"),
    [
        ("Auto-Submitted: no", True),
        ("Auto-Submitted: auto-replied (vacation)", False),
        ("Precedence: bulk", False),
        ("X-Autoreply: yes", False),
        ("Content-Type: multipart/report; report-type=disposition-notification", False),
        ("X-Filterd: ham", False),
    ],
)
def test_only_what_a_person_wrote_counts(field, counts):
    assert bool(entries(letter("a@example.org", field + "\r\n"))) == counts


def test_a_user_is_not_their_own_correspondent():
    raw = letter(ALICE)
    assert [each.kind for each in entries_of(Settings(), "login", raw, scored(raw, ALICE))] == ["sent"]


@pytest.mark.parametrize(
    ("login", "people"), [("[192.0.2.1]", set()), ("A\0" + "a" * 5000, {"a" * 253})], ids=["address", "odd"]
)
def test_a_login_is_stored_as_a_reporters_name_is_and_a_clients_address_not_at_all(login, people):
    raw = letter("a@example.org")
    assert {each.person for each in entries_of(Settings(), login, raw, scored(raw))} == people


def test_a_reply_is_known_below_a_long_header():
    table = PersonalTable()
    [entry] = entries_of(Settings(), ALICE, raw := letter(ALICE), scored(raw))
    table.set(key_of(ALICE, "sent", entry.name), -1)
    fields = "".join(f"X-Hop-{n}: {'word ' * 40}\r\n" for n in range(40)) + f"In-Reply-To: <for-{ALICE}>\r\n"
    assert correspondent_clue(table, [ALICE], read(mail.spam(fields=fields))) == "a reply to their mail"


@pytest.fixture
def daemon(tmp_path):
    with Daemon(tmp_path / "daemon") as daemon:
        yield daemon.train()


def known(daemon):
    return {entry["sender"] for entry in daemon.json("choices", "list", ALICE)}


def test_learn_takes_correspondents_from_sent_and_keeps_no_text(daemon, tmp_path):
    sent = mailbox.Maildir(tmp_path / "Maildir").add_folder("Sent")
    sent.add(letter("friend@example.org") + b"a confidential remark\r\n")
    sent.add(letter("victim@example.org", make=mail.spam))
    old = mailbox.MaildirMessage(letter("forgotten@example.org"))
    old.set_date(time.time() - 400 * 86400)
    sent.add(old)
    assert daemon.json("learn", tmp_path / "Maildir")["found"] == {"ham": 0, "spam": 0}
    assert known(daemon) == {"friend@example.org"}
    stored = b"".join(path.read_bytes() for path in daemon.state.iterdir() if path.is_file())
    assert b"confidential" not in stored and b"for-friend" not in stored


def test_an_accounts_sent_folder_is_learned_and_watched(daemon, tmp_path):
    with Dovecot() as dovecot, User(dovecot) as user:
        user.make("Junk")
        user.put("Sent", letter("earlier@example.org"))
        daemon.stop()
        daemon.configure(feedback={"imap": [account(dovecot, tmp_path, poll="1s")]})
        daemon.start()
        eventually(lambda: daemon.events("imap_watching"))
        user.put("Sent", letter("later@example.org"))
        assert eventually(lambda: known(daemon)) == {"later@example.org"}
        daemon.json("learn", "--imap", ALICE)
        assert known(daemon) == {"earlier@example.org", "later@example.org"}
        assert daemon.metric("filterd_imap_moves_total") == 0
