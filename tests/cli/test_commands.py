import gzip
import json
import os

import pytest

from tests.support.daemon import Daemon
from tests.support.mail import ham, message, spam
from tests.support.mailboxes import mboxrd
from tests.support.programs import lacking


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("commands")) as daemon:
        yield daemon.train()


def test_check_gives_the_daemons_verdicts_in_order_and_names_what_it_cannot_read(trained, tmp_path):
    (tmp_path / "folder").mkdir()
    mail = [(spam if number % 2 else ham)(number) for number in range(700)]  # enough for several processes
    for number, raw in enumerate(mail):
        (tmp_path / f"folder/{number:03}").write_bytes(raw)
    done = trained.run("check", tmp_path / "folder", tmp_path / "absent", "--json", text=True)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result.pop("path") for result in results] == [str(tmp_path / f"folder/{n:03}") for n in range(700)]
    assert results[::99] == [trained.check(raw) for raw in mail[::99]]
    assert done.returncode == 1 and "absent" in done.stderr
    assert trained.run("check", input=spam()).stdout.startswith(b"spam ")


@pytest.mark.parametrize("command", ["check", "explain"])
def test_one_message_may_be_packed_and_needs_no_scratch_folder(trained, command):
    homeless, id = os.environ | {"TMPDIR": "/nonexistent"}, trained.check(spam())["id"]
    for packed in gzip.compress(spam()), mboxrd([spam()]), b"\xef\xbb\xbf" + spam():
        assert trained.json(command, input=packed, env=homeless)["id"] == id


@pytest.mark.parametrize("command", ["check", "explain"])
def test_a_message_with_a_patch_in_it_is_scored_whole(trained, command):
    patch = b"\nFrom 0123abcd Mon Sep 17 00:00:00 2001\nFrom: ann@example.com\n\nA fix\n"
    raw = b"From ann@example.com Sat Jan  3 10:00:00 2026\n" + ham() + patch
    done = trained.run(command, "--json", input=raw)
    assert json.loads(done.stdout)["id"] == trained.check(raw)["id"]
    assert b"looks like an mbox of 2 messages" in done.stderr


def test_explain_shows_clues_as_plain_text(trained):
    raw = message("casino jackpot agenda", subject="[bold]\x1b[31m prize")
    shown = trained.run("explain", input=raw).stdout.decode()
    assert "casino" in shown and "#" in shown and "\x1b" not in shown
    assert trained.json("explain", "--id", trained.check(raw)["id"]) == trained.call("POST", "/v1/explain", raw)


def test_explain_takes_a_saved_message_and_a_pasted_id_as_report_does(trained):
    id = trained.check(spam())["id"]
    assert trained.json("explain", input=gzip.compress(spam())) == trained.json("explain", "--id", f" {id.upper()}")


def test_a_locale_that_lacks_a_messages_characters_is_no_obstacle(trained):
    raw, ascii_only = message("casino 免费"), os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "免费" in trained.json("explain", input=raw, env=ascii_only)["text"]
    assert trained.run("explain", "--top", 99, input=raw, env=ascii_only).returncode == 0


@pytest.mark.parametrize("command", ["check", "explain"])
def test_an_empty_message_gets_no_verdict(trained, command):
    assert trained.run(command, input=b"\n").stderr == b"filterd: the message is empty\n"


def test_reports_are_listed_and_forgotten_by_reporter_and_time(trained):
    before = trained.check(ham())
    id = trained.report("spam", ham(), "reporter=Someone")["id"]
    [listed] = trained.json("reports", "list", "--reporter", "someone", "--since", "1h")
    assert (listed["id"], listed["label"], listed["rank"]) == (id, "spam", "user")
    assert trained.json("reports", "list", "--until", "2020-01-01") == []
    assert b"say which reports" in trained.run("reports", "forget").stderr
    assert b"expected a time ago" in trained.run("reports", "list", "--since", "01/02/2024").stderr
    assert trained.json("reports", "forget", "--reporter", "someone") == {"forgotten": 1}
    assert trained.check(ham()) == before


def test_commands_work_with_the_daemon_stopped(daemon):
    daemon.train(2).report("ham", message("text", sender="leaver@example.org"))
    daemon.stop()
    assert daemon.json("erase", "--address", "Leaver@example.org") == {"reports": 1, "messages": 0}
    assert daemon.json("rebuild") == {"reports": 4}
    assert daemon.json("status").items() >= {"running": False, "reports": {"ham": 2, "spam": 2}}.items()
    assert daemon.json("check", input=spam())["evidence"] == daemon.start().check(spam())["evidence"]


def test_only_the_folders_owner_takes_the_lock(tmp_path):
    if os.geteuid():
        lacking("only root can give a folder away")
    daemon = Daemon(tmp_path)
    daemon.state.mkdir()
    os.chown(daemon.state, 65534, -1)
    assert b"belongs to nobody" in daemon.run("status").stderr
    assert list(daemon.state.iterdir()) == []


@pytest.mark.parametrize(
    "line",
    [
        "erase --address \udcff@example.org",
        "explain --id \udcff",
        "reports list --import \udcff",
        "reports forget --since 1M",
        f"reports list --since {10**30}d",
    ],
    ids=ascii,
)
def test_an_argument_that_cannot_be_meant_is_named(trained, line):
    done = trained.run(*line.split())
    assert done.returncode == 2 and f"argument {line.split()[-2]}: expected".encode() in done.stderr
