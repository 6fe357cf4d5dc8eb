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


def test_check_reads_standard_input_as_it_would_a_file(trained):
    assert trained.json("check", input=gzip.compress(spam())) == trained.check(spam())
    lines = trained.run("check", "--json", input=mboxrd([ham(), spam()])).stdout.splitlines()
    assert [json.loads(line)["id"] for line in lines] == [trained.check(raw)["id"] for raw in (ham(), spam())]


def test_explain_shows_clues_as_plain_text(trained):
    raw = message("casino jackpot agenda", subject="[bold]\x1b[31m prize")
    shown = trained.run("explain", input=raw).stdout.decode()
    assert "casino" in shown and "#" in shown and "\x1b" not in shown
    assert trained.json("explain", "--id", trained.check(raw)["id"]) == trained.call("POST", "/v1/explain", raw)


def test_explain_takes_a_saved_message_and_a_pasted_id_as_report_does(trained):
    id = trained.check(spam())["id"]
    assert trained.json("explain", input=gzip.compress(spam())) == trained.json("explain", "--id", f" {id.upper()}")
    assert b"mbox of 2 messages" in trained.run("explain", input=mboxrd([ham(), spam()])).stderr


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
