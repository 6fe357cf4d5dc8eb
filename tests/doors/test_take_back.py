"""Taking back means the same on every route, and a report that has failed never overrules a later one."""

import re
import socket

import psutil
import pytest

from filterd.mail.read import read
from filterd.store import spool
from tests.doors.http.test_review import Reader
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.programs import eventually


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    home = tmp_path_factory.mktemp("take-back")
    spamd = {"listen": str(home / "spamd"), "allow_tell": True}
    with Daemon(home, spamd=spamd, feedback={"spool": str(home / "spool")}) as daemon:
        yield daemon


def label_of(daemon, raw):
    return daemon.call("GET", f"/v1/messages/{read(raw).id}")["label"]


def by_page(daemon, raw, _):
    reader = Reader(daemon).log_in()
    assert reader.ask("/report", {"forget": read(raw).id, "csrf": reader.csrf}).status == 303


def by_api(daemon, raw, name):
    assert daemon.report("take-back", raw, f"reporter={name}")["label"] == "ham"


def by_delete(daemon, raw, name):
    receipt = daemon.call("DELETE", f"/v1/reports/{read(raw).id.upper()}?reporter={name}")
    assert receipt == {"id": read(raw).id, "label": "ham", "changed": True}


def by_command(daemon, raw, name):
    said = daemon.run("report", *(["forget", "--reporter", name] if name else ["take-back"]), input=raw).stdout
    assert said.decode() == f"Took back your report of {read(raw).id}. By another report it is ham.\n"


def by_spamd(daemon, raw, name):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(daemon.home / "spamd"))
        named = "" if name == "anonymous" else f"User: {name}\r\n"
        client.sendall(f"TELL SPAMC/1.5\r\nRemove: local\r\n{named}Content-length: {len(raw)}\r\n\r\n".encode() + raw)
        assert b"\r\nDidRemove: local\r\n" in client.recv(1000)


def by_spool(daemon, raw, name):
    spool.put(daemon.home / "spool", spool.Note("take-back", name, message=raw), daemon.token(), 10**9)
    eventually(lambda: not spool.entries(daemon.home / "spool"))


@pytest.mark.parametrize(
    ("route", "name"),
    [
        *((route, "") for route in (by_page, by_api, by_command, by_spool)),
        *((route, "ann") for route in (by_api, by_delete, by_command, by_spamd, by_spool)),
        (by_spamd, "anonymous"),
    ],
)
def test_taking_back_removes_ones_own_report_and_what_others_said_then_counts(daemon, route, name):
    raw = mail.ham(f"{route.__name__}{name}")
    daemon.check(raw)
    daemon.report("ham", raw, "reporter=bob")
    daemon.report("spam", raw, f"reporter={name}")
    route(daemon, raw, name)
    assert label_of(daemon, raw) == "ham"


def test_forgetting_with_no_name_removes_every_report_but_the_report_token_not_the_administrators(daemon):
    raw, reader = mail.ham("outright"), Reader(daemon).log_in()
    id = daemon.check(raw)["id"]
    for forget in (
        lambda: daemon.call("DELETE", f"/v1/reports/{id.upper()}"),
        lambda: reader.ask("/report", {"forget_all": id, "csrf": reader.csrf}),
    ):
        daemon.report("ham", raw, "reporter=bob")
        daemon.report("spam", query=f"id={id.upper()}")
        assert daemon.request("POST", "/v1/reports/forget", raw, daemon.token("report-token"))[0] == 403
        forget()
        assert label_of(daemon, raw) is None


def test_the_page_reports_the_twin_that_it_shows_and_offers_to_take_back_only_ones_own(daemon):
    shown, twin = mail.message("now here", "Twins"), mail.message("nowhere", "Twins")
    reader, id = Reader(daemon).log_in(), daemon.check(shown)["id"]
    page = reader.ask(f"/?id={id}").text
    assert daemon.check(twin)["id"] == id
    daemon.report("ham", twin, "reporter=bob")
    assert 'data-own="false"' in reader.ask(f"/?id={id}").text
    reader.ask("/report", {"spam": id, "time": re.search(r'name="time" value="(\d+)"', page)[1], "csrf": reader.csrf})
    assert 'data-own="true"' in reader.ask(f"/?id={id}").text
    assert not daemon.report("spam", shown)["changed"]


def test_a_report_whose_client_gave_up_on_a_stopped_worker_is_dropped(daemon):
    raw, worker = mail.ham("abandoned"), psutil.Process(daemon.pids("worker")[0])
    id = daemon.check(raw)["id"]
    worker.suspend()
    try:
        with socket.create_connection(("127.0.0.1", daemon.http_port)) as client:
            client.sendall(
                f"POST /v1/reports/spam?id={id} HTTP/1.0\r\nAuthorization: Bearer {daemon.token()}\r\n\r\n".encode()
            )
    finally:
        worker.resume()
    daemon.report("ham", mail.ham("the next"))
    assert label_of(daemon, raw) is None
