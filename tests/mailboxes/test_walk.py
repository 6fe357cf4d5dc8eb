import gzip
import os
from pathlib import Path

import pytest

from filterd.mailboxes import find
from tests.support import mail
from tests.support.mailboxes import maildir, mboxrd, unix


@pytest.fixture
def home(tmp_path):
    (tmp_path / "mail").mkdir()
    return tmp_path / "mail"


def kinds(path, kind=None):
    return {Path(each.folder).name: each.kind for each in find(path, kind, skip=pytest.fail)}


FOLDERS = {
    ".Lists.Garden": "ham",
    ".Archive": "ham",
    ".Junk": "spam",
    ".INBOX.spam": "spam",
    ".Junk E-mail": "spam",
    ".Junk.2025": "spam",
    ".Courrier ind&AOk-sirable": "spam",
    ".&BCEEPwQwBDw-": "spam",
    ".Junk.Not spam": "aside",
    ".Learn spam": "aside",
    ".Trash": "aside",
    ".Trash.Junk": "aside",
    ".Deleted Items": "aside",
    ".Drafts": "aside",
    ".Entw&APw-rfe": "aside",
    ".Sent": "sent",
    ".Sent 2025": "sent",
    ".Éléments envoyés": "sent",
}


@pytest.mark.parametrize("given", [None, "ham"])
def test_a_whole_maildir_is_sorted_by_its_folders(home, given):
    for name in ["", *FOLDERS]:
        maildir(home / name, [mail.ham()])
    assert kinds(home, given) == FOLDERS | {"mail": "ham"}


def test_all_that_a_spam_trap_has_received_is_spam(home):
    for name in ["", ".Archive", ".Sent"]:
        maildir(home / name, [mail.spam()])
    assert kinds(home, "spam") == {"mail": "spam", ".Archive": "spam", ".Sent": "aside"}


def test_a_folder_that_is_named_is_what_the_user_says_or_else_what_its_name_says(home):
    [sent], [junk] = maildir(home / ".Sent", [mail.ham()]), maildir(home / ".Junk", [mail.spam()])
    assert kinds(home / ".Sent", "ham") == {".Sent": "ham"}
    assert kinds(sent.parent) == {".Sent": "sent"}
    assert kinds(home / ".Junk") == kinds(junk.parent) == kinds(junk) == {".Junk": "spam"}


def test_only_finished_and_undeleted_mail_of_a_maildir_counts(home):
    maildir(home, [mail.ham(1)], flags="FSa")
    maildir(home, [mail.ham(2)], flags="ST")
    maildir(home, [mail.ham(3)], flags="DS")
    (home / "new" / "1767434400.new").write_bytes(gzip.compress(unix(mail.ham(4))))
    (home / "tmp" / "1767434400.unfinished").write_bytes(mail.ham(5))
    (home / "dovecot-uidlist").write_text("3 V1 N2\n")
    (home / "sieve").mkdir()
    (home / "sieve" / "rules").write_text("keep;\n")
    found = [each.read() for each in find(home, skip=pytest.fail) if each.kind == "ham"]
    assert found == [unix(mail.ham(1)), unix(mail.ham(4))]


def test_a_copied_maildir_keeps_its_times_of_arrival(home):
    _, older = maildir(home, [mail.ham(1), mail.ham(2)])
    os.utime(older, (1e9, 1e9))
    assert [each.arrival() for each in find(home, skip=pytest.fail)] == [1767434400, 1e9]


def test_thunderbirds_folder_of_mboxes_is_sorted_by_name(home):
    (home / "Inbox.sbd").mkdir()
    (home / "Trash.sbd").mkdir()
    expected = {"Inbox": "ham", "Inbox.sbd/Work": "ham", "Junk": "spam", "Trash.sbd/Old": "aside", "Sent": "sent"}
    for name in expected:
        (home / name).write_bytes(mboxrd([mail.ham(1), mail.ham(2)]))
        (home / f"{name}.msf").write_text("// <!-- <mdb:mork:z v='1.4'/> -->")
    (home / "Drafts").touch()
    assert kinds(home) == {Path(name).name: kind for name, kind in expected.items()}


def test_a_servers_folders_are_told_from_its_domains(home):
    maildir(home / "bulk.example.com" / "alice", [mail.ham()])
    (home / "spam.2025.mbox.gz").write_bytes(gzip.compress(mboxrd([mail.spam(1), mail.spam(2)])))
    assert kinds(home) == {"alice": "ham", "spam.2025.mbox.gz": "spam"}


def test_loose_messages_are_not_taken_for_ham_unless_a_folder_says_so(home):
    for name in ("data", "ham", "spam"):
        (home / name).mkdir()
        (home / name / "1.eml").write_bytes(mail.ham())
    assert kinds(home) == {"data": "unknown", "ham": "ham", "spam": "spam"}


def test_what_cannot_be_read_is_named_and_the_rest_is_found(home):
    (home / "good").write_bytes(mail.ham())
    (home / "photo.jpg").write_bytes(b"\xff\xd8\xff\xe0\0\x10JFIF")
    (home / "dangling").symlink_to("nowhere")
    (home / "circle").symlink_to(home)
    os.mkfifo(home / "fifo")
    skipped = []
    assert [each.read() for each in find(home, skip=skipped.append)] == [mail.ham()]
    assert [str(error).removeprefix(f"{home}/") for error in skipped] == [
        "dangling: No such file or directory",
        "photo.jpg: it does not look like mail",
    ]
