import contextlib
import smtplib
import time

import pytest
from msgspec.structs import replace

from filterd.config import Settings
from filterd.control.requests import Search
from filterd.mail.read import read
from filterd.store import history, location, sample
from filterd.store.database import Schema
from filterd.values import UNREAD, UNSCORED, Envelope, Outcome, Result, Scored
from tests.support.mail import ham
from tests.support.relay import Relay


def scored():
    mail = read(ham(sender="Ann Lee <ann@example.org>"))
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
        assert list(store) == store.search(Search(sender="ann lee")) == [message]


def attempt(recipient, fate="refused"):
    return Scored(time.time_ns(), Envelope("smtp", "", "ann@example.org", (recipient,)), UNREAD, UNSCORED, fate=fate)


def message_to(recipient, fate):
    return replace(scored(), envelope=attempt(recipient).envelope, fate=fate)


@pytest.mark.parametrize("together", [True, False])
def test_retries_are_one_row_and_other_mail_is_not(tmp_path, database, together):
    items = [
        *(attempt("bob", "deferred"), message_to("bob", "deferred"), message_to("bob", "delivered")),
        *(attempt("eve"), attempt("eve"), message_to("eve", "deferred")),
        message_to("sam", "delivered"),
    ]
    with opened(tmp_path, database) as store:
        for batch in [items] if together else [[item] for item in items]:
            store.record([history.encode(item) for item in batch])
        rows = [(*each.envelope.recipients, each.fate, each.tries) for each in store]
        assert rows == [("bob", "delivered", 3), ("eve", "refused", 2), ("eve", "deferred", 1), ("sam", "delivered", 1)]
        assert store.count(0)["ham"] == 3


@pytest.mark.parametrize("spare_sample", [False, True])
def test_attempts_have_a_bound_of_their_own(tmp_path, database, monkeypatch, spare_sample):
    monkeypatch.setattr(sample, "SIZE", 0)
    messages = [scored() for _ in range(5)]
    attempts = [attempt(f"guess{number}") for number in range(300)]
    with opened(tmp_path, database) as store:
        store.record([history.encode(item) for item in messages + attempts])
        store.expire(3600, max_messages=3, spare_sample=spare_sample)
        assert list(store) == messages[-3:] + attempts[-history.FEWEST_UNSCORED :]
        assert store.count(time.time() - 3600) == {"ham": 5, "unsure": 0, "spam": 0}


def test_the_daemon_records_the_fate_that_each_door_knows(start_daemon):
    daemon = start_daemon()
    with Relay(daemon.relay_port), smtplib.SMTP("127.0.0.1", daemon.smtp_port, "client.example.org") as smtp:
        smtp.sendmail("ann@example.org", ["bob@example.com"], ham())
    daemon.json("explain", "--id", daemon.check(ham("other"))["id"])  # a look-up first writes all that is pending
    with opened(daemon.state) as store:
        assert [(each.fate, each.reply[:3]) for each in store] == [("delivered", "250"), ("scanned", "")]
