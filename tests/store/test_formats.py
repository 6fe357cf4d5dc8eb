"""What a release has stored opens whole. Each fixture is a dump of made-up state, and is never edited."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from filterd.control.requests import ForgetReports, Search, Selection
from filterd.errors import FilterdError
from filterd.store import ledger
from filterd.store.database import Schema
from filterd.values import Envelope, Rank
from tests.support.daemon import Daemon
from tests.support.host import Host
from tests.support.mail import ham, spam
from tests.support.programs import eventually
from tests.support.release import unpack_release

FIXTURES = Path(__file__).with_name("fixtures")
RELEASED = [1]  # format versions


def unpack(name, version, state):
    with contextlib.closing(sqlite3.connect(state / f"{name}.db")) as connection:
        connection.executescript((FIXTURES / f"{name}-{version}.sql").read_text())


@pytest.mark.parametrize("version", RELEASED)
def test_each_version_of_the_ledger_opens_whole(tmp_path, version):
    unpack("ledger", version, tmp_path)
    host = Host(tmp_path)
    entries = list(host.ledger.live(host.ledger.head()))
    assert [(each.report.label, each.report.reporter.rank, each.excerpt.text.decode()) for each in entries] == [
        ("ham", Rank.IMPORT, "Minutes Minutes of the garden club."),
        ("spam", Rank.ADMIN, "Prize Claim your prize at https://example.net/win"),
        ("spam", Rank.USER, "Offer Größe zählt: 免费 pills"),
    ]
    assert (entries[1].parties, entries[1].excerpt.links) == ("bounce@example.net reader@example.com", 1)
    host.ask(ForgetReports(Selection(reporter="reader@example.com")))
    assert host.counts.reports == (2, 1), "the label that the user had replaced is back"


@pytest.mark.parametrize("version", RELEASED)
def test_each_version_of_the_history_opens_whole(tmp_path, version):
    unpack("history", version, tmp_path)
    [seen] = Host(tmp_path).ask(Search(subject="prize"))
    assert seen.scored.envelope == Envelope("smtp", "192.0.2.1", "bounce@example.net", ("reader@example.com",))
    assert (seen.scored.result.verdict, seen.scored.mail.author) == ("unsure", "sender@example.org")


def test_the_state_folder_the_spool_and_the_backup_that_the_release_wrote_open_whole(tmp_path):
    daemon = Daemon(unpack_release(tmp_path), feedback={"spool": str(tmp_path / "spool")})
    reports, token = json.loads((tmp_path / "reports.json").read_text()), daemon.token()
    assert "3 ham and 5 spam" in daemon.run("doctor", text=True).stdout
    assert daemon.json("reports", "list") == reports
    with daemon:
        eventually(lambda: len(daemon.labels()) == len(reports) + 2)
        spooled = {daemon.check(spam("seen"))["id"]: "spam", daemon.check(ham("spooled"))["id"]: "ham"}
        assert daemon.labels().items() >= spooled.items() and daemon.token() == token
        daemon.report("spam", ham("junked"), "reporter=new@example.com")
        assert [each["choice"] for each in daemon.json("choices", "list", "new@example.com")] == ["junked"]
        assert daemon.json("restore", tmp_path / "backup") == {"reports": len(reports)}
        assert daemon.json("choices", "list", "new@example.com") == []
        assert daemon.json("reports", "list") == reports


def test_a_new_step_migrates_the_ledger_and_the_older_filterd_then_refuses_it(tmp_path, database, monkeypatch):
    Host(tmp_path, database=database).train(2).close()
    with monkeypatch.context() as later:
        later.setattr(ledger, "SCHEMA", Schema("ledger", *ledger.SCHEMA.steps, "ALTER TABLE reports ADD note TEXT"))
        host = Host(tmp_path, database=database)
        assert host.ledger.database.query("SELECT note FROM reports") == [(None,)] * 4
    with pytest.raises(FilterdError, match="this filterd knows only up to"):
        Host(tmp_path, database=database)


def test_a_migrated_ledger_finds_what_to_expire_without_reading_the_administrators_labels(tmp_path):
    unpack("ledger", 1, tmp_path)
    with Host(tmp_path).ledger.write() as write:
        statements = []
        write.connection.set_trace_callback(statements.append)
        assert write.oldest("spam", Rank.USER, "").report.reporter.rank == Rank.USER
        assert "live_below_admin" in str(write.connection.execute(f"EXPLAIN QUERY PLAN {statements[0]}").fetchall())
