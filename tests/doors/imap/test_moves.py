"""What a watcher makes of what happens in an account on a real Dovecot."""

import re
from pathlib import Path

import msgspec
import pytest

from filterd.config.feedback import Account
from filterd.doors.imap import moves
from filterd.doors.imap.state import StateFile
from filterd.errors import FilterdError, Unavailable
from filterd.mailboxes.imap import connect
from tests.support import mail
from tests.support.dovecot import Dovecot
from tests.support.feedback import account, delivered

SPECIAL = "".join(
    f'namespace inbox {{\n  mailbox "{name}" {{\n    special_use = \\{use}\n  }}\n}}\n'
    for name, use in (("Quarantine", "Junk"), ("Old mail", "Trash"))
)


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot(SPECIAL) as dovecot:
        yield dovecot


@pytest.fixture
def poll(dovecot, user, tmp_path):
    """Each call is a new process's poll. It gives the reports, as "label subject"."""
    settings = msgspec.convert(account(dovecot, tmp_path), Account, dec_hook=lambda kind, value: kind(value))

    def poll(fail_at=None):
        def report(label, summary):
            if len(reports) == fail_at:
                raise Unavailable("the ledger is down")
            subject = re.search(rb"Subject: (\w+)", session.bodies([summary.uid])[summary.uid])[1]
            reports.append(f"{label} {subject.decode()}")

        file, reports = StateFile(tmp_path, settings), []
        sync = file.load()
        with connect(settings) as session:
            try:
                moves.Poll(session, sync, report).run()
            except Unavailable:
                assert fail_at is not None
            file.save(sync)
        return reports

    return poll


def arrive(user, folder, subject, verdict="ham"):
    user.put(folder, delivered(mail.message("Some text.", subject), verdict))


def renumber(dovecot, folder, validity):
    dovecot.doveadm("mailbox", "update", "-u", "alice", "--uid-validity", str(validity), folder)


def test_the_first_poll_learns_nothing_but_old_junk_can_be_rescued(user, poll):
    arrive(user, "Junk", "old")
    arrive(user, "INBOX", "good")
    assert poll() == poll() == []
    user.drag("Junk", "New folder")
    assert poll() == ["ham old"]
    user.drag("New folder", "INBOX")
    assert poll() == []


def test_filterds_own_verdict_is_no_report_but_a_rescue_and_a_move_back_are(user, poll):
    poll()
    arrive(user, "Junk", "flagged", "spam")
    assert poll() == []
    user.drag("Junk", "INBOX")
    assert poll() == ["ham flagged"]
    user.drag("INBOX", "Junk")
    assert poll() == ["spam flagged"]


def test_a_rescue_and_a_move_back_between_two_polls_are_a_report(user, poll):
    arrive(user, "Junk", "flagged", "spam")
    poll()
    user.drag("Junk", "INBOX")
    user.drag("INBOX", "Junk")
    assert poll() == ["spam flagged"]


def test_mail_that_was_filed_and_rescued_between_two_polls_is_ham(user, poll):
    poll()
    arrive(user, "Junk", "flagged", "spam")
    user.drag("Junk", "INBOX")
    assert poll() == ["ham flagged"]


def test_flagged_mail_that_nothing_files_is_not_taken_for_rescued(user, poll):
    poll()
    arrive(user, "INBOX", "first", "spam")
    assert poll() == []
    arrive(user, "Junk", "passing")
    user.drag("Junk", "Trash")
    arrive(user, "INBOX", "second", "spam")
    assert poll() == []


def test_another_delivery_of_reported_spam_is_neither_a_rescue_nor_a_move_back(user, poll):
    poll()
    arrive(user, "Junk", "campaign")  # as a client's own filter does
    assert poll() == ["spam campaign"]
    user.drag("Junk", "Trash")
    arrive(user, "INBOX", "campaign")
    arrive(user, "Junk", "campaign", "spam")
    assert poll() == []


@pytest.mark.parametrize("folder", ["Trash", "Deleted Items", "Old mail", "Old mail.2025", "Éléments supprimés"])
def test_deleting_from_junk_teaches_nothing_but_a_rescue_from_there_does(user, poll, folder):
    user.make("Old mail")
    arrive(user, "Junk", "deleted")
    poll()
    user.drag("Junk", folder)
    assert poll() == []
    user.drag(folder, "INBOX")
    assert poll() == ["ham deleted"]


def test_a_copy_out_of_junk_is_a_rescue_once_the_original_is_marked_deleted(user, poll):
    arrive(user, "Junk", "copied")
    poll()
    user.copy(user.newest("Junk"), "INBOX")
    assert poll() == []
    user.delete_messages(user.newest("Junk"))
    assert poll() == ["ham copied"]


def test_a_copy_into_junk_is_not_undone_by_the_original(user, poll, monkeypatch):
    monkeypatch.setattr(moves, "COPY_TIMEOUT", 0)
    poll()
    arrive(user, "INBOX", "copied")
    user.copy(user.newest("INBOX"), "Junk")
    assert poll() == ["spam copied"]
    user.drag("Junk", "Trash")
    assert poll() == []


def test_junk_is_known_by_its_special_use_and_an_account_without_one_is_an_error(user, poll):
    user.delete_folder("Junk")
    with pytest.raises(FilterdError, match="no Junk folder"):
        poll()
    user.make("Quarantine")
    poll()
    arrive(user, "Quarantine", "moved")
    assert poll() == ["spam moved"]


def test_a_new_uidvalidity_repeats_nothing_and_loses_nothing(dovecot, user, poll):
    for subject, verdict in (("old", "ham"), ("flagged", "spam"), ("rescued", "spam")):
        arrive(user, "Junk", subject, verdict)
    arrive(user, "INBOX", "missed")
    poll()
    user.drag("INBOX", "Junk")
    user.select_folder("Junk")
    user.move(user.search(["SUBJECT", "rescued"]), "INBOX")
    user.unselect_folder()
    renumber(dovecot, "Junk", 7)
    renumber(dovecot, "INBOX", 8)
    assert user.folder_status("Junk")[b"UIDVALIDITY"] == 7
    assert poll() == ["spam missed", "ham rescued"]
    assert poll() == []


@pytest.mark.parametrize("fail_at", [0, 1, 2])
def test_a_poll_that_fails_is_taken_up_where_it_stopped(user, poll, fail_at):
    arrive(user, "Junk", "rescued")
    poll()
    user.drag("Junk", "INBOX")
    arrive(user, "Junk", "one")
    arrive(user, "Junk", "two")
    assert poll(fail_at) + poll() == ["spam one", "spam two", "ham rescued"]


def test_a_state_file_of_the_first_release_is_taken_up(user, poll, tmp_path):
    arrive(user, "Junk", "rescued")
    poll()
    [file] = tmp_path.glob("imap-*")
    saved = msgspec.msgpack.decode(file.read_bytes())
    fields = ("is_new", "positions", "junk", "leaving", "unseen", "files_spam")
    file.write_bytes(msgspec.msgpack.encode({name: saved[name] for name in fields}))
    user.drag("Junk", "INBOX")
    assert poll() == ["ham rescued"]


def test_no_mailbox_changes_and_the_state_holds_no_text(dovecot, user, poll, tmp_path):
    arrive(user, "Junk", "rescued")
    poll()
    user.drag("Junk", "INBOX")
    arrive(user, "Junk", "missed")
    before = sorted(dovecot.maildir().rglob("*,S=*"))  # a Maildir has the flags, and \Recent, in the paths
    assert len(poll()) == len(before) == 2
    assert sorted(dovecot.maildir().rglob("*,S=*")) == before
    [file] = Path(tmp_path).glob("imap-*")
    assert file.stat().st_mode & 0o077 == 0
    assert not re.search(rb"alice|example|missed|rescued|INBOX|Junk", file.name.encode() + file.read_bytes())
