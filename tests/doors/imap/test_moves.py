"""What a watcher makes of what happens in an account on a real Dovecot."""

import re
from pathlib import Path

import msgspec
import pytest

from filterd.config.feedback import Account
from filterd.doors.imap import moves
from filterd.doors.imap.memory import MemoryFile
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
def look(dovecot, user, tmp_path):
    """Each call is a new process's look. It gives the reports, as "label subject"."""
    settings = msgspec.convert(account(dovecot, tmp_path), Account, dec_hook=lambda kind, value: kind(value))

    def look(fail_at=None):
        def report(label, head):
            if len(reports) == fail_at:
                raise Unavailable("the ledger is down")
            subject = re.search(rb"Subject: (\w+)", session.bodies([head.uid])[head.uid])[1]
            reports.append(f"{label} {subject.decode()}")

        file, reports = MemoryFile(tmp_path, settings), []
        memory = file.load()
        with connect(settings) as session:
            try:
                moves.Look(session, memory, report).run()
            except Unavailable:
                assert fail_at is not None
            file.save(memory)
        return reports

    return look


def arrive(user, folder, subject, verdict="ham"):
    user.put(folder, delivered(mail.message("Some text.", subject), verdict))


def renumber(dovecot, folder, validity):
    dovecot.doveadm("mailbox", "update", "-u", "alice", "--uid-validity", str(validity), folder)


def test_the_first_look_learns_nothing_but_old_junk_can_be_rescued(user, look):
    arrive(user, "Junk", "old")
    arrive(user, "INBOX", "good")
    assert look() == look() == []
    user.drag("Junk", "New folder")
    assert look() == ["ham old"]
    user.drag("New folder", "INBOX")
    assert look() == []


def test_filterds_own_verdict_is_no_report_but_a_rescue_and_a_move_back_are(user, look):
    look()
    arrive(user, "Junk", "flagged", "spam")
    assert look() == []
    user.drag("Junk", "INBOX")
    assert look() == ["ham flagged"]
    user.drag("INBOX", "Junk")
    assert look() == ["spam flagged"]


def test_a_rescue_and_a_move_back_between_two_looks_are_a_report(user, look):
    arrive(user, "Junk", "flagged", "spam")
    look()
    user.drag("Junk", "INBOX")
    user.drag("INBOX", "Junk")
    assert look() == ["spam flagged"]


def test_mail_that_was_filed_and_rescued_between_two_looks_is_ham(user, look):
    look()
    arrive(user, "Junk", "flagged", "spam")
    user.drag("Junk", "INBOX")
    assert look() == ["ham flagged"]


def test_flagged_mail_that_nothing_files_is_not_taken_for_rescued(user, look):
    look()
    arrive(user, "INBOX", "first", "spam")
    assert look() == []
    arrive(user, "Junk", "passing")
    user.drag("Junk", "Trash")
    arrive(user, "INBOX", "second", "spam")
    assert look() == []


def test_another_delivery_of_reported_spam_is_neither_a_rescue_nor_a_move_back(user, look):
    look()
    arrive(user, "Junk", "campaign")  # as a client's own filter does
    assert look() == ["spam campaign"]
    user.drag("Junk", "Trash")
    arrive(user, "INBOX", "campaign")
    arrive(user, "Junk", "campaign", "spam")
    assert look() == []


@pytest.mark.parametrize("folder", ["Trash", "Deleted Items", "Old mail", "Old mail.2025", "Éléments supprimés"])
def test_deleting_from_junk_teaches_nothing_but_a_rescue_from_there_does(user, look, folder):
    user.make("Old mail")
    arrive(user, "Junk", "deleted")
    look()
    user.drag("Junk", folder)
    assert look() == []
    user.drag(folder, "INBOX")
    assert look() == ["ham deleted"]


def test_a_copy_out_of_junk_is_a_rescue_once_the_original_is_marked_deleted(user, look):
    arrive(user, "Junk", "copied")
    look()
    user.copy(user.newest("Junk"), "INBOX")
    assert look() == []
    user.delete_messages(user.newest("Junk"))
    assert look() == ["ham copied"]


def test_a_copy_into_junk_is_not_undone_by_the_original(user, look, monkeypatch):
    monkeypatch.setattr(moves, "COPY_LIFE", 0)
    look()
    arrive(user, "INBOX", "copied")
    user.copy(user.newest("INBOX"), "Junk")
    assert look() == ["spam copied"]
    user.drag("Junk", "Trash")
    assert look() == []


def test_junk_is_known_by_its_special_use_and_an_account_without_one_is_an_error(user, look):
    user.delete_folder("Junk")
    with pytest.raises(FilterdError, match="no Junk folder"):
        look()
    user.make("Quarantine")
    look()
    arrive(user, "Quarantine", "moved")
    assert look() == ["spam moved"]


def test_a_new_uidvalidity_repeats_nothing_and_loses_nothing(dovecot, user, look):
    for subject, verdict in (("old", "ham"), ("flagged", "spam"), ("rescued", "spam")):
        arrive(user, "Junk", subject, verdict)
    arrive(user, "INBOX", "missed")
    look()
    user.drag("INBOX", "Junk")
    user.select_folder("Junk")
    user.move(user.search(["SUBJECT", "rescued"]), "INBOX")
    user.unselect_folder()
    renumber(dovecot, "Junk", 7)
    renumber(dovecot, "INBOX", 8)
    assert user.folder_status("Junk")[b"UIDVALIDITY"] == 7
    assert look() == ["spam missed", "ham rescued"]
    assert look() == []


@pytest.mark.parametrize("fail_at", [0, 1, 2])
def test_a_look_that_fails_is_taken_up_where_it_stopped(user, look, fail_at):
    arrive(user, "Junk", "rescued")
    look()
    user.drag("Junk", "INBOX")
    arrive(user, "Junk", "one")
    arrive(user, "Junk", "two")
    assert look(fail_at) + look() == ["spam one", "spam two", "ham rescued"]


def test_no_mailbox_changes_and_the_memory_holds_no_text(dovecot, user, look, tmp_path):
    arrive(user, "Junk", "rescued")
    look()
    user.drag("Junk", "INBOX")
    arrive(user, "Junk", "missed")
    before = sorted(dovecot.maildir().rglob("*,S=*"))  # a Maildir has the flags, and \Recent, in the paths
    assert len(look()) == len(before) == 2
    assert sorted(dovecot.maildir().rglob("*,S=*")) == before
    [file] = Path(tmp_path).glob("imap-*")
    assert file.stat().st_mode & 0o077 == 0
    assert not re.search(rb"alice|example|missed|rescued|INBOX|Junk", file.name.encode() + file.read_bytes())
