"""A trial, through the running daemon: what is recorded, compared and learned."""

import pytest

from filterd.config import Settings
from filterd.policy.decision import verdict_in_charge
from filterd.values import Envelope
from tests.support import mail
from tests.support.daemon import Daemon

FLAG = "X-Spam: Yes\r\n"
WRAPPED = 'Content-Type: multipart/mixed; boundary="----------=_6B39C624.F0FEAFB4"\r\n'


@pytest.fixture
def daemon(tmp_path, database):
    with Daemon(tmp_path, database=database, action="observe", trial={"filter": "rspamd"}) as daemon:
        yield daemon


def table(daemon, *options):
    return [list(cell.values()) for cell in daemon.json("compare", *options)["table"]]


def test_the_table_says_where_the_two_disagree_and_who_was_right(daemon):
    refused = daemon.run("compare")
    assert refused.returncode == 1 and b"no message has a verdict of Rspamd" in refused.stderr
    daemon.train()
    agreed = [mail.ham(0), mail.ham(1, fields="X-Spam-Flag: YES\r\n"), mail.spam(0, fields=FLAG)]
    missed = [mail.spam(seed) for seed in (1, 2, 3, 4)]
    flagged = [mail.ham(2, fields=FLAG), mail.ham(3, fields=FLAG, subject="Red \x9b31m")]
    ids = [daemon.check(raw)["id"] for raw in agreed + missed + flagged]
    for label, raw in [("spam", missed[0]), ("spam", missed[1]), ("ham", missed[2]), ("ham", flagged[0])]:
        daemon.report(label, raw)
    assert table(daemon) == [
        ["ham", "ham", 2, 0, 0, 2],
        ["ham", "spam", 4, 1, 2, 1],
        ["spam", "ham", 2, 1, 0, 1],
        ["spam", "spam", 1, 0, 0, 1],
    ]
    assert [each["id"] for each in daemon.json("compare", "--limit", 5)["disagreements"]] == ids[:3:-1]
    text = daemon.run("compare").stdout.decode()
    assert "disagree on 6 of 9 messages" in text and "right on 3 of these, and Rspamd on 1." in text
    assert "\x9b" not in text
    assert daemon.metric("filterd_trial_messages_total", other="ham", verdict="spam") == 4
    assert [daemon.metric("filterd_trial_reports_total", right=who) for who in ("filterd", "other")] == [3, 1]
    assert daemon.run("compare", "--since", "2100-01-01").returncode == 1

    daemon.reload(action="headers")
    daemon.check(mail.ham(4, fields=FLAG))
    daemon.stop()
    assert daemon.json("compare")["messages"] == 9


def test_the_verdicts_start_the_model_as_an_import_that_can_be_taken_back(daemon):
    missed = daemon.check(mail.spam("missed"))["id"]
    assert b"no message was flagged by Rspamd" in daemon.run("learn", "--from-trial").stderr
    for seed in range(30):
        daemon.check(mail.ham(seed)), daemon.check(mail.spam(seed, fields=FLAG))
    daemon.check(mail.spam("wrapped", fields=FLAG + WRAPPED))
    (path := daemon.home / "sorted.eml").write_bytes(mail.spam("missed"))
    daemon.json("learn", "--spam", path)
    assert daemon.json("learn", "--from-trial", "--dry-run") == {"found": {"ham": 30, "spam": 30}}
    assert daemon.labels() == {missed: "spam"}

    name = daemon.json("learn", "--from-trial")["import"]
    assert len(labels := daemon.labels()) == 61 and labels[missed] == "spam"
    assert all(cell[2] == cell[5] for cell in table(daemon)), "an import is not a report"
    agreeing = daemon.report("spam", mail.spam(0), "reporter=ann")["id"]
    assert daemon.json("compare")["right"] == {"filterd": 0, "other": 1}
    assert daemon.check(mail.spam("new"))["verdict"] == "spam"
    assert daemon.check(mail.ham("new", fields=FLAG))["verdict"] == "ham"
    compared = daemon.json("compare")  # the untrained model's misses no longer count
    assert (compared["messages"], compared["left_out"], len(compared["disagreements"])) == (2, 62, 2)

    daemon.json("reports", "forget", "--import", name)
    assert daemon.labels() == {missed: "spam", agreeing: "spam"}


def test_a_field_that_the_model_would_read_cannot_be_named(tmp_path):
    refused = Daemon(tmp_path, trial={"field": "Subject"}).run("compare")
    assert refused.returncode == 1 and b"trial: field: expected" in refused.stderr


def test_at_the_first_hop_no_field_is_a_filters():
    settings, raw = Settings(action="observe"), mail.spam(fields=FLAG)
    assert verdict_in_charge(settings, raw, Envelope("smtp")) == "spam"
    assert verdict_in_charge(settings, raw, Envelope("smtp", first_hop=True)) is None
