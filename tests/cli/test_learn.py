import gzip
import os
import signal
import subprocess

import psutil
import pytest

from filterd.cli import main
from filterd.mail.read import read
from tests.support import mail
from tests.support.daemon import FILTERD, Daemon
from tests.support.mailboxes import maildir, mboxrd
from tests.support.programs import eventually

HAM, SPAM = [mail.ham(seed) for seed in range(60)], [mail.spam(seed) for seed in range(60)]


@pytest.fixture
def stopped(tmp_path):
    return Daemon(tmp_path / "stopped")


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "Maildir"
    maildir(home, HAM)
    maildir(home / ".Junk", SPAM)
    for name in (".Trash", ".Sent", ".Drafts"):
        maildir(home / name, [mail.spam(name)])
    return home


def expected(ham, spam):
    return {read(raw).id: label for label, messages in (("ham", ham), ("spam", spam)) for raw in messages}


def test_a_whole_maildir_trains_the_running_daemon_and_one_command_takes_it_back(daemon, home):
    lines = daemon.run("learn", home, text=True).stdout.splitlines()
    assert "Learned 60 ham and 60 spam." in lines
    assert [line.split()[:2] for line in lines[-2:]] == [["ham", "flagged"], ["spam", "missed"]]
    assert daemon.labels() == expected(HAM, SPAM)
    assert [daemon.check(raw)["verdict"] for raw in (mail.ham("new"), mail.spam("new"))] == ["ham", "spam"]
    undo = next(line for line in lines if "forget" in line).partition(": filterd ")[2]
    assert daemon.json(*undo.split()) == {"forgotten": 120}


def test_a_second_run_changes_nothing(stopped, home):
    first = stopped.json("learn", "--ham", home, "--spam", home / ".Junk")
    reports = stopped.json("reports", "list")
    second = stopped.json("learn", "--ham", home, "--spam", home / ".Junk")
    assert (first["found"], first["rebuilt"]) == ({"ham": 60, "spam": 60}, False)
    assert second["ham"] == second["spam"] == {"learned": 0, "known": 60, "tested": 0, "wrong": 0}
    assert stopped.json("reports", "list") == reports


def test_the_error_rates_count_the_mail_that_the_model_got_wrong(stopped, home, tmp_path):
    stopped.json("learn", home)
    (tmp_path / "odd").write_bytes(mboxrd([mail.ham("new"), mail.spam("new")]))
    assert stopped.json("learn", "--ham", tmp_path / "odd")["ham"] == {
        "learned": 2,
        "known": 0,
        "tested": 2,
        "wrong": 1,
    }


def test_separate_runs_end_with_a_rebuild(stopped, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(mboxrd(HAM)))
    (tmp_path / "b").write_bytes(mboxrd(SPAM))
    first = stopped.json("learn", "--ham", tmp_path / "a.gz")
    assert (first["rebuilt"], first["needs"]["ham"], first["needs"]["spam"] > 0) == (False, 0, True)
    assert stopped.json("learn", "--spam", tmp_path / "b")["rebuilt"]
    assert stopped.labels() == expected(HAM, SPAM)


def test_a_dry_run_counts_the_mail_since_a_date_and_touches_nothing(stopped, home):
    for file in sorted((home / "cur").iterdir())[:50]:
        os.utime(file, (1e9, 1e9))
    assert stopped.json("learn", home, "--dry-run", "--since", "2020-01-01")["found"] == {"ham": 10, "spam": 60}
    assert not stopped.state.exists()


def test_an_unreadable_file_is_named_and_skipped(stopped, home):
    (home / "cur" / "empty\x1b[2J").touch()
    (home / "cur" / os.fsdecode(b"broken\xff")).write_bytes(gzip.compress(mail.ham())[:30])
    done = stopped.run("learn", home, text=True)
    assert done.returncode == 0
    assert "cur/empty\\x1b[2J: it is empty" in done.stderr
    assert "cur/broken" in done.stderr
    assert stopped.labels() == expected(HAM, SPAM)


def test_an_unreadable_file_under_two_of_the_paths_is_named_once(stopped, home):
    (home / ".Junk/cur/dangling").symlink_to("nowhere")
    assert len(stopped.json("learn", "--ham", home, "--spam", home / ".Junk", "--dry-run")["unreadable"]) == 1


def test_the_word_on_an_inner_folder_and_a_copy_in_junk_both_beat_the_inbox(stopped, home):
    maildir(home / ".Caught", [mail.spam("caught")])
    maildir(home, SPAM[:20])
    stopped.json("learn", home, "--spam", home / ".Caught")
    assert stopped.labels() == expected(HAM, [*SPAM, mail.spam("caught")])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a user's whole Maildir"),
        (["--ham", "Maildir", "--spam", "mistyped"], "mistyped: No such file"),
        (["--ham", "Maildir", "--spam", "Maildir/"], "both ham and spam"),
        (["--ham", "Maildir/.Junk"], "is a Junk folder"),
        (["Maildir/.Trash"], "all of this mail is left out"),
        (["loose.eml"], "use --ham or --spam"),
        (["Maildir", "--since", "1h"], "found no mail that has come since"),
        (["--imap", "nobody"], "feedback.imap has no account"),
    ],
)
def test_a_mistake_is_named_before_anything_is_learned(stopped, home, arguments, cause, monkeypatch, capsys):
    (home.parent / "loose.eml").write_bytes(mail.ham())
    monkeypatch.chdir(home.parent)
    assert main(["learn", "--config", str(stopped.config), *arguments]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not stopped.state.exists()


def test_an_interrupted_import_leaves_no_process_and_the_same_command_finishes_it(daemon, tmp_path):
    (tmp_path / "box").write_bytes(mboxrd(mail.ham(seed) for seed in range(4000)))
    for number in (signal.SIGINT, signal.SIGKILL):
        command = [FILTERD, "learn", "--config", daemon.config, "--ham", tmp_path / "box"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            eventually(psutil.Process(process.pid).children)  # first: the last import's batch may still be landing
            before = daemon.metric("filterd_model_reports")
            eventually(lambda: daemon.metric("filterd_model_reports") > before)  # noqa: B023
            process.send_signal(number)
            assert b"Traceback" not in process.communicate(timeout=20)[1]  # ends only when the readers have
    ham = daemon.json("learn", "--ham", tmp_path / "box")["ham"]
    assert ham["learned"] and ham["known"]
    assert daemon.metric("filterd_model_reports") == ham["learned"] + ham["known"] == 4000
