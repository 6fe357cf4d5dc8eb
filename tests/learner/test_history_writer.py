import time

import pytest

from filterd.control.requests import Erase, Erased, Find, GetActivity, Learn, Search
from filterd.errors import NotFound, Unavailable
from filterd.learner import history_writer
from filterd.store import history
from filterd.values import ADMIN
from tests.support.host import Host
from tests.support.mail import ham, message, spam


def subjects(host, **search):
    return [seen.scored.mail.subject for seen in host.ask(Search(**search))]


def test_the_newest_come_first_or_else_the_unsure(host):
    for subject, verdict in zip("abcde", ["ham", "unsure", "spam", "unsure", "ham"], strict=True):
        host.score(message("text", subject), verdict)
    assert subjects(host) == list("edcba")
    assert subjects(host, unsure_first=True) == list("dbeca")
    assert subjects(host, unsure_first=True, offset=1, limit=2) == list("be")
    assert subjects(host, verdict="ham") == list("ea")
    assert host.ask(GetActivity(time.time() - 60)).verdicts == {"ham": 2, "unsure": 2, "spam": 1}


def test_a_search_looks_in_the_named_field_and_takes_its_text_literally(host):
    host.score(
        message("1", "Größe 100%"), sender="pear@example.org", recipients=("plum@example.com", "nul\0@example.com")
    )
    host.score(message("2", "pear's plum 100", fields="Message-ID: <fig@example.org>\r\n"))
    assert subjects(host, sender="PEAR") == subjects(host, recipient="plum") == ["Größe 100%"]
    assert subjects(host, subject="pear's") == subjects(host, message_id="<fig@") == ["pear's plum 100"]
    assert subjects(host, text="GRÖSSE") == subjects(host, text="100%") == ["Größe 100%"]
    assert subjects(host, text="p_ar") == subjects(host, sender="plum") == []
    assert len(subjects(host, text="plum")) == 2


@pytest.mark.parametrize(
    "subject", ["你好，世界！", "Wait… Brand™ 5m²", "ﾃｽﾄ ﾊﾟｽ", "น้ำท่วม ทำงาน", 'a <b> "c"', "<>", "会议" * 200], ids=len
)
def test_a_subject_is_found_as_it_was_written(host, subject):
    host.score(message("text", subject))
    host.score(message("text", "other"))
    assert len(subjects(host, subject=subject)) == len(subjects(host, text=subject)) == 1


def test_a_sender_is_found_by_name_and_all_the_words_must_match(host):
    host.score(message("text", "Minutes", '"Lée, Ann" <ann@example.org>'))
    host.score(message("text", "Invoice", "İK Accounts <ann@example.org>"))
    for text in ("ann lée", '"Lée, Ann" <ann@example.org>', "<ann@example.org> minutes"):
        assert subjects(host, text=text) == ["Minutes"]
    assert subjects(host, sender="accounts") == ["Invoice"]
    assert subjects(host, text="accounts minutes") == subjects(host, subject="accounts") == []
    assert [seen.scored.author_name for seen in host.ask(Search())] == ["İK Accounts", "Lée, Ann"]


@pytest.mark.parametrize(
    ("field", "name"),
    [
        ('"Ann (Sales)" <ann@xn--bcher-kva.example>', "Ann (Sales)"),
        ('"Ann \\"Nan\\" Lee" <ann@xn--bcher-kva.example>', 'Ann "Nan" Lee'),
        ("ann@xn--bcher-kva.example (Ann Lee)", "Ann Lee"),
        ("Ann <ann@xn--bcher-kva.example> (at home)", "Ann (at home)"),
    ],
)
def test_a_sender_is_found_and_shown_as_a_mail_program_shows_them(host, field, name):
    host.score(message("text", "Minutes", field))
    [seen] = host.ask(Search(sender=f"{name} <ann@Bücher.example>;"))
    assert seen.scored.author_name == name


def test_a_found_message_carries_its_live_label(host):
    id = host.score(spam())
    host.score(ham())
    assert host.ask(Search(text=id)) == [host.ask(Find(id))]
    assert host.ask(Find(id)).label is None
    host.report(spam(), "spam")
    assert host.ask(Find(id)).label == "spam"


def test_the_history_is_bounded_in_age_and_in_size(start_host):
    host = start_host(history={"max_age": "1h", "max_messages": 3})
    old = host.score(ham(), age=3700)
    host.score(message("text", "0"))
    host.learner.history_writer.flush()
    host.learner.maintenance.trim_history()
    with pytest.raises(NotFound):
        host.ask(Find(old))
    for subject in "1234":
        host.score(message("text", subject))
    host.learner.history_writer.flush()
    host.learner.maintenance.trim_history()
    assert subjects(host) == list("432")
    assert host.ask(GetActivity(time.time() - 86400)).verdicts["ham"] == 6
    assert host.ask(GetActivity(time.time() - 600)).verdicts["ham"] == 5


def test_turning_the_history_off_deletes_it(tmp_path):
    host = Host(tmp_path)
    host.score(ham())
    host.close()
    assert list(tmp_path.glob("history*"))
    Host(tmp_path, history={"enabled": False})
    assert not list(tmp_path.glob("history*"))


def test_a_damaged_history_does_not_stop_a_report(tmp_path):
    (tmp_path / "history.db").write_bytes(b"not a database" * 100)
    host = Host(tmp_path)
    host.score(spam())
    assert host.report(spam(), "spam").changed


def test_reports_are_taken_while_a_write_to_the_history_is_stuck(host, monkeypatch):
    monkeypatch.setattr(history_writer, "TIMEOUT", 0.01)
    written = host.score(spam())
    host.learner.history_writer.flush()
    waiting = host.score(ham())
    with host.learner.history_writer.lock.take():
        assert host.ask(Learn(written, "spam", ADMIN)).changed
        with pytest.raises(Unavailable):
            host.ask(Learn(waiting, "ham", ADMIN))
        assert host.report(ham(), "ham").changed


def test_a_long_backlog_expires_whole(start_host, monkeypatch):
    monkeypatch.setattr(history, "PAGE", 1)
    host = start_host(history={"max_messages": 2})
    for number in range(30):
        host.score(message("text", str(number)))
    host.learner.history_writer.flush()
    host.learner.maintenance.trim_history()
    assert subjects(host) == ["29", "28"]


RESULTS = "".join(
    f"Authentication-Results: mx.example.com; {'x ' * 400}header.i=n{n}@example.net\r\n" for n in range(68)
)
CROWD = tuple(f"{'x' * 2000}{n}@example.com" for n in range(998))
HUGE = {"sender": f"{'y' * 2000}@example.org", "recipients": (*CROWD, "Last+tag@example.com", "blind@example.com")}


@pytest.mark.parametrize("address", ["last@example.com", "n67@example.net", CROWD[500], HUGE["sender"]], ids=len)
def test_a_row_is_bounded_and_erasing_still_finds_its_people(host, address):
    host.score(message("text", fields=f"{RESULTS}Received: by mx.example.com\r\n"), **HUGE)
    [seen] = host.ask(Search(recipient="Blind@example.com"))
    assert len(seen.scored.envelope.recipients) + seen.scored.more_recipients == 1000
    [row] = host.learner.history.database.query("SELECT words, scored FROM messages JOIN details USING (time)")
    assert sum(map(len, row)) < 40_000
    assert host.ask(Erase("other@example.com", dry_run=True)) == Erased(0, 0)
    host.ask(Learn(seen.scored.mail.id, "spam", ADMIN))
    assert host.ask(Erase(address, dry_run=True)) == Erased(1, 1)
    host.learner.history.delete([seen.scored.time])
    assert host.ask(Erase(address, dry_run=False)) == Erased(1, 0), "the report alone is found too"


YEAR = 365 * 86400


def trimmed(host):
    host.learner.history_writer.flush()
    host.learner.maintenance.trim_history()
    return "".join(subjects(host))


def test_rows_from_the_future_come_last_and_give_way_first(start_host):
    host = start_host(history={"max_messages": 3})
    for subject in "xyz":
        host.score(message("text", subject), "unsure", age=-YEAR)
    for subject, left in [("a", "azy"), ("b", "baz"), ("c", "cba"), ("d", "dcb")]:
        host.score(message("text", subject))
        assert host.ask(GetActivity(0)).verdicts["unsure"] == 0
        assert trimmed(host) == left


@pytest.mark.parametrize("jump", [YEAR, -YEAR])
def test_a_jump_of_the_clock_expires_nothing_until_it_has_settled(host, monkeypatch, jump):
    def move(*clocks, by):
        for name in clocks:
            clock, scale = getattr(time, name), 10**9 if name == "time_ns" else 1
            monkeypatch.setattr(time, name, lambda clock=clock, scale=scale: clock() + by * scale)

    move("time", "time_ns", "monotonic", by=2 * 86400)
    host.score(message("text", "a"))
    move("time", "time_ns", by=jump)
    host.score(message("text", "b"))
    assert trimmed(host) == "ba"
    move("time", "time_ns", by=-jump)
    assert trimmed(host) == "ab"
    move("time", "time_ns", "monotonic", by=2 * 86400)
    assert trimmed(host) == "a"
