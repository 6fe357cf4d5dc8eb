import contextlib
import smtplib
import time

import pytest

from filterd.config import Settings
from filterd.control.requests import Search
from filterd.mail.read import read
from filterd.store import history, location
from filterd.store.database import Schema
from filterd.values import Envelope, Outcome, Result, Scored
from tests.support.mail import ham
from tests.support.relay import Relay


def scored():
    mail = read(ham())
    return Scored(time.time_ns(), Envelope("smtp"), mail, Result(mail.id, "ham", 0.1, -1.0, -1.0))


@contextlib.contextmanager
def opened(state, database=None):
    store = location.open_history(Settings(state=state, database=database))
    with contextlib.closing(store.database):
        yield store


@pytest.mark.parametrize("together", [True, False])
def test_the_fate_joins_its_message_in_the_same_batch_or_a_later_one(tmp_path, database, together):
    message = scored()
    items = [history.encode(message), history.encode(Outcome(message.time, "deferred", "452 \0\udcff" + "x" * 9000))]
    with opened(tmp_path, database) as store:
        for batch in [items] if together else [items[:1], items[1:]]:
            store.record(batch)
            [found] = store.find(message.mail.id)
        assert (found.fate, found.reply) == ("deferred", "452 ??".ljust(history.LONGEST_REPLY, "x"))
        assert store.search(Search()) == list(store) == [found]


def test_messages_of_the_first_format_count_as_scanned(tmp_path, database, monkeypatch):
    message = scored()
    with monkeypatch.context() as earlier:
        earlier.setattr(history, "SCHEMA", Schema("history", history.SCHEMA.steps[0]))
        with opened(tmp_path, database) as store, store.database.transaction() as connection:
            connection.execute("INSERT INTO messages VALUES (?, ?, 'ham', '')", [message.time, message.mail.id])
            connection.execute("INSERT INTO details VALUES (?, ?)", [message.time, history.encode(message)])
    with opened(tmp_path, database) as store:
        assert store.database.query("SELECT fate, reply FROM messages") == [("scanned", "")]
        assert list(store) == [message]


def test_the_daemon_records_the_fate_that_each_door_knows(start_daemon):
    daemon = start_daemon()
    with Relay(daemon.relay_port), smtplib.SMTP("127.0.0.1", daemon.smtp_port, "client.example.org") as smtp:
        smtp.sendmail("ann@example.org", ["bob@example.com"], ham())
    daemon.json("explain", "--id", daemon.check(ham("other"))["id"])  # a look-up first writes all that is pending
    with opened(daemon.state) as store:
        assert [(each.fate, each.reply[:3]) for each in store] == [("delivered", "250"), ("scanned", "")]
