"""The review page's guards and edge cases, over plain HTTP."""

import contextlib
import html
import http.client
import json
import re
import time
from datetime import datetime, timedelta
from urllib.parse import quote, urlencode

import pytest

from filterd.doors.http.review import session
from filterd.doors.http.review.render import marked
from filterd.values import Clue
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.programs import free_port


class Reader:
    """A client that keeps one cookie, and follows no redirect."""

    def __init__(self, daemon, cookie=""):
        self.daemon, self.cookie = daemon, cookie

    def ask(self, path, form=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.daemon.http_port)) as connection:
            body = None if form is None else urlencode(form)
            connection.request("GET" if form is None else "POST", path, body, {"Cookie": self.cookie} | (headers or {}))
            reply = connection.getresponse()
            reply.text = reply.read().decode()
        self.cookie = reply.getheader("Set-Cookie", self.cookie).partition(";")[0]
        return reply

    def log_in(self):
        assert self.ask("/login", {"token": self.daemon.token()}).status == 303
        return self

    @property
    def is_in(self):
        return "Log out" in self.ask("/").text

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.ask("/").text)[1]

    def subjects(self, path):
        return re.findall(r'class="subject" dir="auto">(.*?)<', self.ask(path).text)

    def link(self, path, text):
        found = re.search(rf'href="\.([^"]*)"[^>]*>\s*(<[^>]*>)*{text}<', self.ask(path).text)
        return found and html.unescape(found[1])


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("review"), workers=2) as daemon:
        yield daemon.train()


@pytest.fixture
def reader(daemon):
    return Reader(daemon).log_in()


def label_of(daemon, id):
    return daemon.call("GET", f"/v1/messages/{id}")["label"]


def test_a_stranger_sees_no_mail_and_changes_nothing(daemon):
    id = daemon.check(mail.ham("private", subject="Confidential"))["id"]
    stranger = Reader(daemon)
    for path in ("/", f"/?id={id}", "/?q=confid", "/?start=x", "/login?ticket=1.2"):
        assert "Confidential" not in stranger.ask(path).text
    csrf = session.Signer(daemon.token().encode()).csrf("")
    assert stranger.ask("/report", {"spam": id, "csrf": csrf}).status == 403
    assert label_of(daemon, id) is None


def test_only_the_administrators_token_logs_in(daemon):
    reader = Reader(daemon)
    for token in ("", "wrong", "é", daemon.token("report-token")):
        assert reader.ask("/login", {"token": token}).status == 403
        assert not reader.cookie
    reader.ask("/login", {"token": f" {daemon.token()}\n"})
    assert reader.is_in


def test_the_cookie_hides_from_scripts_and_other_sites_and_does_not_hold_the_token(daemon):
    cookie = Reader(daemon).ask("/login", {"token": daemon.token()}).getheader("Set-Cookie")
    assert set(cookie.split("; ")[1:]) == {"HttpOnly", "SameSite=Lax"}
    assert daemon.token() not in cookie
    behind_tls = Reader(daemon).ask("/login", {"token": daemon.token()}, {"X-Forwarded-Proto": "https"})
    assert "Secure" in behind_tls.getheader("Set-Cookie")


def test_a_ticket_logs_in_and_is_neither_a_session_nor_a_token(daemon):
    signer = session.Signer(daemon.token().encode())
    assert not Reader(daemon, f"{signer.cookie}={signer.issue('ticket')}").is_in
    assert daemon.request("GET", "/v1/messages", token=signer.issue("ticket"))[0] == 401
    assert Reader(daemon).ask(f"/login?ticket={signer.issue('session')}").status == 403
    reader = Reader(daemon)
    assert reader.ask(f"/login?ticket={signer.issue('ticket')}").getheader("Location") == "./"
    assert reader.is_in


def test_tickets_and_sessions_expire_and_cannot_be_prolonged(monkeypatch):
    signer, now = session.Signer(b"token"), time.time()
    ticket, cookie = signer.issue("ticket"), signer.issue("session")
    monkeypatch.setattr(time, "time", lambda: now + session.LIFE["ticket"] + 1)
    assert signer.is_live("session", cookie)
    assert not signer.is_live("ticket", ticket)
    monkeypatch.setattr(time, "time", lambda: now + session.LIFE["session"] + 1)
    for given in (cookie, f"9{cookie}", "", ".", "x.y", "\udcff.\udcff"):
        assert not signer.is_live("session", given)


def test_a_session_outlives_a_restart_but_not_a_new_token(start_daemon):
    daemon = start_daemon()
    reader = Reader(daemon).log_in()
    daemon.stop()
    daemon.start()
    assert "No mail yet" in reader.ask("/").text
    daemon.stop()
    (daemon.state / "token").unlink()
    daemon.start()
    assert not reader.is_in


def test_a_form_from_elsewhere_neither_reports_nor_logs_out(daemon, reader):
    id = daemon.check(mail.ham("forged"))["id"]
    of_another_session = session.Signer(daemon.token().encode()).csrf("another")
    for proof in ({}, {"csrf": "é"}, {"csrf": of_another_session}):
        assert reader.ask("/report", {"spam": id} | proof).status == 403
        assert reader.ask("/logout", proof).status == 403
    assert reader.ask(f"/report?spam={id}&csrf={reader.csrf}").status == 405
    assert label_of(daemon, id) is None
    assert reader.ask("/report", {"ham": id, "csrf": reader.csrf}).status == 303
    assert label_of(daemon, id) == "ham"
    reader.ask("/logout", {"csrf": reader.csrf})
    assert not reader.is_in


def test_a_login_returns_to_the_place_asked_for_and_never_leaves_the_page(daemon):
    query = urlencode({"q": "//example.net/\r\nX: y", "next": "https://example.net/"})
    reply = Reader(daemon).ask(f"/login?{query}", {"token": daemon.token()})
    assert reply.getheader("Location") == "./?q=%2F%2Fexample.net%2F+X%3A+y"


@pytest.mark.parametrize("path", ["/", "/?id=unknown", "/login"])
def test_no_answer_may_be_cached_framed_or_run_inline_script(reader, path):
    headers = reader.ask(path).headers
    assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")
    assert {"default-src 'none'", "script-src 'self'", "style-src 'self'", "frame-ancestors 'none'"} <= set(
        headers["Content-Security-Policy"].split("; ")
    )


def test_bad_input_gets_a_page_that_names_the_cause(daemon, reader):
    for query in (
        "below=-1",
        "time=1e99",
        f"time={2**63}",
        "verdict=maybe",
        "field=limit",
        "since=today",
        f"q={'x' * 1001}",
    ):
        reply = reader.ask(f"/?{query}")
        assert (reply.status, f"follows “{query.partition('=')[0]}=”" in reply.text) == (400, True)
    for query in (
        "q=%00",
        "q=%ff%ed%a0%80",
        "q=%25_!'",
        "start=-1",
        "below=1",
        "since=0001-01-01&until=9999-12-31",
        "q=&field=&verdict=",
    ):
        assert reader.ask(f"/?{query}").status == 200
    assert reader.ask("/?since=0001-01-01&until=9999-12-31").status == 200
    for query in ("id=unknown&time=1", "id=a%20b", f"id={'%C3%A9' * 500}"):
        assert "No recent message has this id" in reader.ask(f"/?{query}").text
    assert reader.ask("/report", {"csrf": reader.csrf}).status == 400
    assert "too large" in Reader(daemon).ask("/login", {"token": "x" * 5000}).text
    assert not daemon.events("fault")


def test_each_field_is_searched_alone(daemon, reader):
    messages = {
        "sender": ("", mail.message("text", "sender", sender="Ünique@example.org")),
        "recipient": (f"?recipient={quote('ünique@example.com')}", mail.message("text", "recipient")),
        "subject": ("", mail.message("text", "subject ÜNIQUE")),
        "message_id": ("", mail.message("text", "message_id", fields="Message-ID: <ünique@example.org>\r\n")),
    }
    for query, raw in messages.values():
        daemon.call("POST", f"/v1/check{query}", raw)
    pasted = quote(" ünique\u200b\n")
    assert len(reader.subjects(f"/?q={pasted}")) == 4
    for field in messages:
        assert [subject.split()[0] for subject in reader.subjects(f"/?q={pasted}&field={field}")] == [field]


def test_the_verdict_narrows_a_search(daemon, reader):
    daemon.check(mail.ham("narrow", subject="narrow minutes"))
    daemon.check(mail.spam("narrow", subject="narrow jackpot"))
    assert reader.subjects("/?q=narrow&verdict=spam") == ["narrow jackpot"]
    assert reader.subjects("/?q=narrow&verdict=ham") == ["narrow minutes"]


def test_pages_and_neighbours_follow_the_list_while_mail_keeps_coming(daemon, reader):
    for number in range(52):
        daemon.check(mail.ham("paged", subject=f"paged {number}"))
    second = reader.link("/?q=paged", "Next")
    assert "52 messages" in reader.ask(second).text
    assert reader.subjects(second) == ["paged 1", "paged 0"]
    assert not reader.link(second, "Next")
    opened = reader.link("/?q=paged", "paged 2")
    daemon.check(mail.ham("paged", subject="paged 52"))
    assert reader.subjects(second) == ["paged 1", "paged 0"]
    assert reader.subjects(reader.link(second, "Previous")) == [f"paged {number}" for number in range(51, 1, -1)]
    assert reader.subjects(reader.link(opened, "Next")) == ["paged 1"]
    assert reader.subjects(reader.link(opened, "Previous")) == ["paged 3"]
    assert "paged 2" in reader.subjects(reader.link(opened, "← List").partition("#")[0])


def test_days_and_the_fate_narrow_the_list(daemon, reader):
    id = daemon.check(mail.ham("dated", subject="dated"))["id"]
    day = datetime.fromisoformat(daemon.call("GET", f"/v1/messages/{id}")["time"]).astimezone().date()
    assert reader.subjects(f"/?q=dated&since={day}&until={day}&fate=scanned") == ["dated"]
    for query in (f"since={day + timedelta(1)}", f"until={day - timedelta(1)}", "fate=refused"):
        assert reader.subjects(f"/?q=dated&{query}") == []


def test_the_page_says_who_has_reported_and_a_take_back_leaves_the_others(daemon, reader):
    id = daemon.check(mail.ham("disputed", subject="disputed"))["id"]
    daemon.report("spam", query=f"id={id}&reporter=ann")
    reader.ask("/report", {"ham": id, "csrf": reader.csrf})
    for path in ("/?q=disputed", f"/?id={id}"):
        assert "reported as ham by admin, as spam by ann<" in reader.ask(path).text
    answer = reader.ask("/report", {"forget": id, "csrf": reader.csrf}, {"Accept": "application/json"})
    assert json.loads(answer.text) == {"label": "spam", "own": False, "text": "reported as spam by ann"}


def test_the_recipients_own_choice_explains_their_verdict(daemon, reader):
    def deliver(number):
        raw = mail.ham(f"weekly{number}", sender="weekly@example.net")
        return daemon.call("POST", "/v1/check?recipient=ann@example.com", raw)["id"]

    for number in range(2):
        daemon.report("spam", query=f"id={deliver(number)}&reporter=ann@example.com")
    page = reader.ask(f"/?id={deliver(2)}").text
    assert "on arrival; the recipient: junked this sender twice" in page
    assert "The recipient: <b><bdi>junked this sender twice" in page


def test_the_list_entry_that_decided_is_shown_after_its_removal(start_daemon):
    daemon = start_daemon(lists={"block": {"domains": ["example.org"]}})
    id = daemon.check(mail.ham(sender="ann@example.org"))["id"]
    daemon.reload(lists={"block": {"domains": []}})
    assert "on arrival, by <code>lists.block.domains: example.org" in Reader(daemon).log_in().ask(f"/?id={id}").text


def test_each_delivery_of_one_message_opens_with_its_own_recipient(daemon, reader):
    for name in ("first", "second"):
        daemon.call("POST", f"/v1/check?recipient={name}@example.com", mail.ham("twice", subject="twice"))
    newer = reader.link("/?q=twice", "twice")
    assert "second@example.com" in reader.ask(newer).text
    assert "first@example.com" in reader.ask(reader.link(newer, "Next")).text


def test_mail_cannot_reorder_the_text_around_it(daemon, reader):
    query = urlencode({"recipient": "\u2067\x1b[2J\u200f@example.com"})
    id = daemon.call("POST", f"/v1/check?{query}", mail.message("a\u202eb\x07", "invoice\u202efdp.exe"))["id"]
    for path in ("/?q=fdp.exe", f"/?id={id}"):
        page = reader.ask(path).text
        assert "\ufffd\ufffd[2J@example.com" in page
        assert not set(page) & set("\u202e\u2067\u200f\x1b\x07")


def test_marking_keeps_the_text_and_takes_clues_literally():
    clues = [Clue(text, "text", 1.0) for text in ("(", "$5", "cash", "cash prize", "", "免费")]
    text = "cash prize ( cashew cashé www.cash.example $5 VIP免费礼品 cash."
    pieces = list(marked(text, clues))
    assert "".join(piece for piece, _ in pieces) == text
    assert [clue.text for _, clue in pieces if clue] == ["cash prize", "(", "$5", "免费", "cash"]
    assert list(marked(text, [])) == [(text, None)]


def test_a_message_opens_while_the_model_knows_nothing_or_only_one_class(start_daemon):
    daemon = start_daemon()
    reader, id = Reader(daemon).log_in(), daemon.check(mail.spam())["id"]
    assert "knows nothing" in reader.ask(f"/?id={id}").text
    reader.ask("/report", {"spam": id, "csrf": reader.csrf})
    assert "reported as spam" in reader.ask(f"/?id={id}").text


def test_without_a_history_the_page_says_so_and_still_shows_what_the_model_needs(start_daemon):
    daemon = start_daemon(history={"enabled": False})
    reader = Reader(daemon).log_in()
    page = reader.ask("/").text
    assert "The history is turned off" in page
    assert f"{daemon.json('status')['needs']['spam']} more spam" in page
    assert reader.ask("/?id=any").status == 404


def test_with_the_database_down_the_page_says_why_and_keeps_its_password(start_daemon):
    pytest.importorskip("psycopg")
    daemon = start_daemon(database=f"postgresql://filterd:secret@127.0.0.1:{free_port()}/filterd")
    reader = Reader(daemon).log_in()
    for reply in (reader.ask("/"), reader.ask("/report", {"spam": "any", "csrf": reader.csrf})):
        assert reply.status == 503
        assert "refused" in reply.text
        assert "secret" not in reply.text


def test_the_trial_tab_counts_and_lists_the_disagreements(daemon, tmp_path):
    assert not Reader(daemon).log_in().link("/", "Trial")
    with Daemon(tmp_path, action="observe", trial={"filter": "rspamd"}) as daemon:
        reader = Reader(daemon).log_in()
        tab = reader.link("/", "Trial")
        assert "No recent message has a verdict of Rspamd" in reader.ask(tab).text
        daemon.check(mail.ham(subject="Agreed"))
        daemon.check(flagged := mail.ham(subject="Flagged", fields="X-Spam: Yes\r\n"))
        daemon.report("ham", flagged)
        assert reader.subjects(tab) == ["Flagged"]
        assert re.search(r"on <b>1</b> of 2 .*right on <b>1</b>.*Rspamd on <b>0</b>", reader.ask(tab).text, re.DOTALL)
