import bz2
import gzip
import io
import lzma
import os
import pickle
import subprocess
import sys
import threading
import tracemalloc
import zipfile
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.mail.read import read
from filterd.mailboxes import Unreadable, find, formats, mbox
from tests.support import mail
from tests.support.mailboxes import SEPARATOR, dovecot_mbox, mboxrd, unix

TRICKY = mail.message("Hello.\r\n\r\nFrom here on it is plain.\r\n>From a quotation.\r\n")
HOLDS_AN_MBOX = mail.message("See below.\r\n\r\n" + (SEPARATOR + mail.spam()).decode())
MESSAGES = [mail.ham(1), TRICKY, HOLDS_AN_MBOX, mail.ham(2)]


@pytest.fixture
def listed(tmp_path):
    def listed(content, name="box"):
        (tmp_path / name).write_bytes(content)
        return list(find(tmp_path / name, skip=pytest.fail))

    return listed


def ids(messages):
    return [read(each if isinstance(each, bytes) else each.read()).id for each in messages]


@pytest.mark.parametrize(
    "separator",
    [
        SEPARATOR,
        b"From - Sat Jan 03 10:00:00 2026\n",
        b"From \n",
        b"From 1786543210987654321@xxx Sat Jan 03 10:00:00 +0000 2026\n",
        b"From MAILER-DAEMON  Sat Jan  3 10:00 2026\n",
        b'From "a b"@example.org Sat Jan  3 10:00:00 2026\n',
        b"From sender@example.org\n",
    ],
)
def test_an_mbox_gives_back_its_messages_exactly(listed, separator):
    assert [each.read() for each in listed(mboxrd(MESSAGES, separator))] == list(map(unix, MESSAGES))


def test_dovecots_unquoted_from_lines_do_not_split_a_message(listed):
    assert ids(listed(dovecot_mbox(MESSAGES))) == ids(MESSAGES)


@pytest.mark.parametrize("length", [0, 7, 400, 10**11])
def test_a_wrong_content_length_is_not_believed(listed, length):
    messages = [mail.ham(seed, fields=f"Content-Length: {length}\r\n") for seed in range(3)]
    assert ids(listed(mboxrd(messages))) == ids(messages)


@pytest.mark.parametrize(
    "save",
    [
        lambda box: box.replace(b"\n", b"\r\n"),
        lambda box: b"\xef\xbb\xbf" + box,
        lambda box: b"\n\n" + box + b"\n\n",
        lambda box: box.rstrip(),
        lambda box: box.replace(b"\n\nFrom s", b"\nFrom s"),
        gzip.compress,
        bz2.compress,
        lzma.compress,
        formats.zstd.compress,
        lambda box: gzip.compress(box[:300]) + gzip.compress(box[300:]),
    ],
)
def test_an_mbox_reads_the_same_however_it_was_saved(listed, save):
    assert ids(listed(save(mboxrd(MESSAGES)))) == ids(MESSAGES)


@given(st.lists(st.integers(mbox.CHUNK - 1500, mbox.CHUNK + 100), min_size=2, max_size=4))
def test_a_separator_is_found_wherever_it_lies_in_a_chunk(tmp_path_factory, sizes):
    messages = [unix(mail.message("x" * size)) for size in sizes]
    path = tmp_path_factory.getbasetemp() / "chunks"
    path.write_bytes(mboxrd(messages))
    assert [each.read() for each in find(path, skip=pytest.fail)] == messages


@pytest.mark.parametrize(
    ("field", "kind"),
    [
        ("X-Gmail-Labels: Inbox,Opened,Category Updates", "ham"),
        ("X-Gmail-Labels: Archived,Spam research", "ham"),
        ("X-Gmail-Labels: Unread,\r\n Spam", "spam"),
        ("x-gmail-labels: Trash,Opened", "aside"),
        ("X-Gmail-Labels: Sent", "sent"),
        ("X-Gmail-Labels: =?UTF-8?Q?Ge=C3=B6ffnet,Entw=C3=BCrfe?=", "aside"),
        ("X-Gmail-Labels: =?nonsense?Q?x?=", "ham"),
        ("X-Mozilla-Status: 0001", "ham"),
        ("X-Mozilla-Status: 0009", "aside"),
        ("X-Mozilla-Status2: 00200000", "aside"),
        ("X-Status: AF", "ham"),
        ("X-Status: AD", "aside"),
        ("X-IMAP: 1767434400 0000000001", "aside"),
        ("X-IMAPbase: 1767434400 0000000001", "ham"),
    ],
)
def test_labels_and_deletion_marks_decide_the_kind(listed, field, kind):
    assert [each.kind for each in listed(mboxrd([mail.ham(fields=f"{field}\r\n"), mail.ham()]))] == [kind, "ham"]


@pytest.mark.parametrize(
    "top",
    [
        "From 1@xxx Sat Jan 03 11:00:00 +0100 2026\nDate: Mon, 1 Jan 1990 00:00:00 +0000\n",
        "Date: Mon, 1 Jan 1990 00:00:00 +0000\nReceived: by a\n\tfor b;\n\tSat, 3 Jan 2026 11:00:00 +0100 (CET)\n",
        "DATE: Sat, 3 Jan 2026 10:00:00 GMT\n",
    ],
)
def test_the_time_of_arrival_is_the_servers_before_the_senders(listed, top):
    assert listed(mail.ham(fields=top))[0].arrival() == datetime(2026, 1, 3, 10, tzinfo=UTC).timestamp()


def test_a_saved_message_is_never_split(listed):
    assert ids(listed(SEPARATOR + HOLDS_AN_MBOX, "saved.eml")) == ids([HOLDS_AN_MBOX])


def test_a_saved_patch_is_never_split(listed):
    patch = b"\nFrom 0123abcd Mon Sep 17 00:00:00 2001\nFrom: ann@example.com\n\nA fix\n\n"
    assert len(listed(SEPARATOR + unix(mail.ham()) + patch * 2, "saved.eml")) == 1


@pytest.mark.parametrize("box", [mboxrd(MESSAGES[:2]), mboxrd(MESSAGES).rstrip(), gzip.compress(mboxrd(MESSAGES))])
def test_an_mbox_is_split_whatever_its_name(listed, box):
    assert ids(listed(box, "saved.eml")) == ids(listed(box))


@pytest.mark.parametrize(
    "name", ["All mail Including Spam and Trash", "Tous les messages, y compris Spam et Corbeille"]
)
def test_the_labels_sort_all_mail_of_google_takeout(listed, name):
    messages = [mail.ham(fields=f"X-Gmail-Labels: {label}\r\n") for label in ("Archived", "Spam", "Trash")]
    box = mboxrd(messages, b"From 1786543210987654321@xxx Sat Jan 03 10:00:00 +0000 2026\n")
    assert [each.kind for each in listed(box, f"{name}.mbox")] == ["ham", "spam", "aside"]


def test_a_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[mboxrd(MESSAGES)]).start()
    assert ids(find(tmp_path / "pipe", skip=pytest.fail)) == ids(MESSAGES)


def test_another_process_can_read_a_handle_into_gzip(listed):
    handle = pickle.dumps(listed(gzip.compress(mboxrd(MESSAGES)))[1])
    script = "import pickle, sys; sys.stdout.buffer.write(pickle.load(sys.stdin.buffer).read())"
    assert subprocess.run([sys.executable, "-c", script], input=handle, capture_output=True).stdout == unix(TRICKY)


def test_a_file_that_is_not_mail_is_refused_with_the_reason(listed):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("All mail.mbox", mboxrd(MESSAGES))
    for content, reason in [
        (archive.getvalue(), "unpack it first"),
        (b"!BDN" + bytes(100), "Outlook"),
        (mboxrd(MESSAGES).replace(b"\n", b"\r"), "CR alone"),
        (gzip.compress(mboxrd(MESSAGES))[:-20], "ended before"),
        (formats.zstd.compress(mboxrd(MESSAGES))[:-20], "ended before"),
        (lzma.compress(mboxrd(MESSAGES))[:12] + bytes(range(99)), "Corrupt"),
        (gzip.compress(bz2.compress(mail.ham())), "does not look like mail"),
        (mail.ham().decode().encode("utf-16-le"), "does not look like mail"),
        (b"368       \n" + unix(mail.ham()), "Apple Mail"),
        (b"\1\1\1\1\n" + unix(mail.ham()), "MMDF"),
    ]:
        with pytest.raises(Unreadable, match=f"box: .*{reason}"):
            listed(content)


def test_an_mbox_that_was_rewritten_meanwhile_gives_an_error_and_no_garbage(listed, tmp_path):
    second = listed(mboxrd(MESSAGES))[1]
    (tmp_path / "box").write_bytes(mboxrd(MESSAGES[1:]))
    with pytest.raises(Unreadable, match="box:2: the mailbox has changed"):
        second.read()


@pytest.mark.parametrize("save", [bytes, lambda box: gzip.compress(box, 1)])
def test_listing_takes_little_memory_however_large_the_mail(tmp_path, save):
    (tmp_path / "box").write_bytes(save(mboxrd([mail.message("x" * 10_000_000)]) * 3))
    tracemalloc.start()
    found = list(find(tmp_path / "box", skip=pytest.fail))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 3
    assert peak < 6_000_000
