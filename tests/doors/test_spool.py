import contextlib
import fcntl
import hmac
import os
import signal
import sqlite3
import time

import msgspec
import pytest

from filterd.errors import FilterdError, Unavailable
from filterd.mail.read import read
from filterd.store import location, spool
from tests.support import mail
from tests.support.programs import eventually, lacking, public_folder

SPAM = mail.spam()
PLENTY = 10**9


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def daemon(start_daemon, folder):
    return start_daemon(feedback={"spool": str(folder)}, learning={"ignore": ["noisy"]})


def report(daemon, label, raw):
    return daemon.json("report", label, "--reporter=alice", "--token-file", daemon.state / "report-token", input=raw)


def drained(daemon, folder):
    eventually(lambda: not spool.entries(folder))
    return {each["id"]: (each["label"], each["reporter"], each["rank"]) for each in daemon.json("reports", "list")}


def test_reports_made_while_the_daemon_is_down_are_learned_in_order(daemon, folder):
    daemon.kill()
    for label, raw in [("spam", SPAM), ("ham", SPAM), ("spam", mail.spam(1)), ("forget", mail.spam(1))]:
        assert report(daemon, label, raw) == {"spooled": True}
    assert drained(daemon.start(), folder) == {read(SPAM).id: ("ham", "alice", "user")}


def test_a_new_report_does_not_overtake_those_that_wait(start_daemon, folder):
    daemon = start_daemon()  # it takes reports by HTTP, and has not got to the spool
    daemon.configure(feedback={"spool": str(folder)})
    spool.prepare(folder)
    spool.put(folder, spool.Note("spam", "alice", message=SPAM), daemon.token("report-token"), PLENTY)
    assert report(daemon, "ham", SPAM) == {"spooled": True}
    daemon.stop()
    assert drained(daemon.start(), folder) == {read(SPAM).id: ("ham", "alice", "user")}


def test_a_report_waits_for_a_ledger_that_cannot_be_written(daemon, folder):
    with sqlite3.connect(daemon.state / location.LEDGER, isolation_level=None) as other:
        other.execute("BEGIN IMMEDIATE")
        assert report(daemon, "spam", SPAM) == {"spooled": True}
        eventually(lambda: daemon.metric("filterd_spool_reports") == 1)
    assert drained(daemon, folder) == {read(SPAM).id: ("spam", "alice", "user")}


@pytest.mark.parametrize(
    "token, name, reporter",
    [
        ("token", "", ("admin", "admin")),
        ("token", "admin", ("admin", "user")),
        ("report-token", "", ("anonymous", "user")),
    ],
)
def test_a_spooled_report_has_the_rank_that_it_would_have_by_http(daemon, folder, token, name, reporter):
    spool.put(folder, spool.Note("spam", name, message=SPAM), daemon.token(token), PLENTY)
    assert drained(daemon, folder) == {read(SPAM).id: ("spam", *reporter)}


def test_the_administrator_corrects_their_own_label_through_the_spool_and_in_order(daemon, folder):
    daemon.report("ham", SPAM)
    daemon.stop()
    spool.put(folder, spool.Note(None, "", message=SPAM), daemon.token(), PLENTY)
    assert daemon.json("report", "spam", input=SPAM) == {"spooled": True}
    assert drained(daemon.start(), folder) == {read(SPAM).id: ("spam", "admin", "admin")}


def test_forged_refused_and_odd_files_teach_nothing_and_hold_nothing_up(daemon, folder, tmp_path):
    daemon.stop()
    token = daemon.token("report-token")
    spool.put(folder, spool.Note("spam", "alice", message=mail.spam("linked")), token, PLENTY)
    target = next(folder.iterdir()).rename(tmp_path / "elsewhere")
    (folder / "1-1-00000000").symlink_to(target)
    os.mkfifo(folder / "2-1-00000000")
    (folder / "3-1-00000000").mkdir()
    (folder / "4-1-00000000").write_bytes(b"garbage")
    (folder / "left.tmp").touch()
    os.utime(folder / "left.tmp", (0, 0))
    spool.put(folder, spool.Note("spam", "alice", message=mail.spam("forged")), "a guess", PLENTY)
    spool.put(folder, spool.Note("spam", "noisy", message=mail.spam("ignored")), token, PLENTY)
    spool.put(folder, spool.Note("spam", "alice", message=SPAM), token, PLENTY)
    assert list(drained(daemon.start(), folder)) == [read(SPAM).id]
    assert len(daemon.events("report_refused")) == 3
    assert daemon.metric("filterd_spool_reports_total", outcome="unusable") == 2
    assert target.exists()
    eventually(lambda: not (folder / "left.tmp").exists())
    for name in ("1-1-00000000", "2-1-00000000", "3-1-00000000"):  # as if swapped in after the listing
        with pytest.raises(FilterdError):
            spool.take(folder / name, [token], PLENTY)


def test_no_stray_name_hides_reorders_or_crowds_out_later_reports(daemon, folder):
    daemon.kill()
    for order in ("9" * 19, "9" * 30, "9" * 240, time.time_ns() + spool.CENTURY, 0):
        (folder / f"{order}-0-00000000").touch()
    (folder / "5-999999999999-00000000").touch()
    (folder / os.fsdecode(b"\xff\n")).touch()
    for label, raw in [("spam", SPAM), ("ham", SPAM), ("spam", mail.spam(1))]:
        assert report(daemon, label, raw) == {"spooled": True}
    labels = {id: label for id, (label, *_) in drained(daemon.start(), folder).items()}
    assert labels == {read(SPAM).id: "ham", read(mail.spam(1)).id: "spam"}


def test_stray_files_take_none_of_the_spools_room(folder):
    spool.prepare(folder)
    for number in range(5):
        (folder / f"{number}-{spool.LEAST_SIZE}-00000000").write_bytes(bytes(spool.LEAST_SIZE + spool.SIGNATURE))
    spool.put(folder, note := spool.Note("spam", "alice", id="0"), "token", spool.LEAST_SIZE)
    assert spool.take(folder / spool.entries(folder)[-1].name, ["token"], PLENTY)[0] == note


def test_a_leased_sparse_or_linked_file_is_refused_unread_but_a_linked_report_is_taken(folder, tmp_path):
    spool.prepare(folder)
    spool.put(folder, note := spool.Note("spam", "alice", message=SPAM * 1000), "token", PLENTY)
    [path] = folder.iterdir()
    (folder / "1-1-00000000").hardlink_to(path)
    (folder / "2-1-00000000").touch()
    os.truncate(folder / "2-1-00000000", 10**7)
    with (folder / "3-1-00000000").open("wb") as leased:
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        for number, cause in enumerate(["hard link", "sparse", "cannot be opened"], 1):
            with pytest.raises(FilterdError, match=cause):
                spool.take(folder / f"{number}-1-00000000", ["token"], PLENTY)
    assert spool.take(path, ["token"], PLENTY)[0] == note


def test_a_file_of_the_first_release_is_taken_before_a_later_report(daemon, folder):
    daemon.kill()
    for number, raw in enumerate([SPAM, mail.spam(1)]):
        content = msgspec.msgpack.encode({"label": "spam", "reporter": "alice", "id": "", "message": raw})
        signature = hmac.digest(daemon.token("report-token").encode(), content, "sha256")
        (folder / f"{time.time_ns()}-{len(content)}-5ca1ab1{number}").write_bytes(signature + content)
    report(daemon, "ham", SPAM)
    labels = {id: label for id, (label, *_) in drained(daemon.start(), folder).items()}
    assert labels == {read(SPAM).id: "ham", read(mail.spam(1)).id: "spam"}


def test_a_full_spool_refuses_and_keeps_what_it_has(folder):
    spool.prepare(folder)
    for _ in range(3):
        spool.put(folder, spool.Note("spam", "alice", id="0"), "token", 3 * spool.LEAST_SIZE)
    with pytest.raises(Unavailable, match="full"):
        spool.put(folder, spool.Note("spam", "alice", id="0"), "token", 3 * spool.LEAST_SIZE)
    assert len(list(folder.iterdir())) == 3


def test_the_order_holds_when_the_clock_is_set_back(folder, monkeypatch):
    spool.prepare(folder)
    for now in (9, 5, 1):
        monkeypatch.setattr("time.time_ns", lambda now=now: now)
        spool.put(folder, spool.Note("spam", str(now)), "token", PLENTY)
    notes = [spool.take(folder / entry.name, ["token"], PLENTY)[0] for entry in spool.entries(folder)]
    assert [note.reporter for note in notes] == ["9", "5", "1"]


def test_a_folder_that_holds_other_files_is_not_opened_to_everyone(folder):
    folder.mkdir(0o700)
    (folder / "private").touch()
    with pytest.raises(FilterdError, match="install -d -m 3777"):
        spool.prepare(folder)
    assert folder.stat().st_mode & 0o777 == 0o700


@contextlib.contextmanager
def as_user(number):
    os.setegid(number)
    os.seteuid(number)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)


def test_a_daemon_that_is_not_root_can_take_a_mail_users_report_and_another_user_cannot():
    if os.geteuid():
        lacking("only root can act as other users")
    note = spool.Note("spam", "alice", message=SPAM)
    with public_folder() as home:
        home.chmod(0o777)
        with as_user(60001):
            spool.prepare(home / "spool")
        with as_user(60002):
            spool.put(home / "spool", note, "token", PLENTY)
        [file] = (home / "spool").iterdir()
        with as_user(60003), pytest.raises(FilterdError, match="Permission denied"):
            spool.take(file, ["token"], PLENTY)
        with as_user(60001):
            assert spool.take(file, ["token"], PLENTY) == (note, "token")
            file.unlink()
