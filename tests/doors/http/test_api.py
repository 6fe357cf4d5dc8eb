import contextlib
import gzip
import http.client
import json
import socket

import pytest

from tests.support.daemon import Daemon
from tests.support.mail import ham, message, spam
from tests.support.programs import eventually


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    limits = {"message_size": "1MB", "idle_time": "1s"}
    with Daemon(tmp_path_factory.mktemp("api"), workers=2, limits=limits, learning={"daily_cap": 2}) as daemon:
        yield daemon.train()


def test_check_gives_the_verdict(trained):
    result = trained.check(spam())
    assert list(result) == ["id", "verdict", "probability", "evidence", "score"]
    assert (result["verdict"], trained.check(ham())["verdict"]) == ("spam", "ham")


def test_a_chunked_body_is_the_same_message(trained):
    assert trained.check(iter([spam()[:50], spam()[50:]])) == trained.check(spam())


def test_explain_adds_the_excerpt_and_clues_that_sum_to_the_evidence(trained):
    result, explained = trained.check(spam()), trained.call("POST", "/v1/explain", spam())
    assert result.items() < explained.items()
    assert "example.net" in explained["header"] and "casino" in explained["text"]
    assert sum(clue["evidence"] for clue in explained["clues"]) == pytest.approx(result["evidence"], abs=1e-4)
    assert trained.call("POST", f"/v1/explain?id={result['id']}") == explained


def test_a_report_by_id_straight_after_scoring_is_found_and_can_be_taken_back(trained):
    for number in range(10):  # each request is a new connection, to either worker
        raw = message(f"quince medlar {number}")
        before = trained.settle().check(raw)
        id = before["id"]
        assert trained.report("spam", query=f"id={id}") == {"id": id, "label": "spam", "changed": True}
        assert trained.check(raw)["evidence"] > before["evidence"]
        assert trained.report("spam", raw)["changed"] is False
        assert [trained.call("DELETE", f"/v1/reports/{id}")["changed"] for _ in range(2)] == [True, False]
        assert trained.settle().check(raw) == before


def test_reports_are_counted_by_what_the_verdict_had_been(trained):
    assert trained.check(ham("missed"))["verdict"] == "ham"
    trained.report("spam", ham("missed"))
    assert trained.metric("filterd_reports_total", label="spam", verdict="ham") >= 1
    assert trained.report("forget", ham("missed"))["changed"]


def test_the_history_is_searched_and_one_message_is_explained(trained):
    id = trained.call("POST", "/v1/check?recipient=plum@example.com", message("text", "Damson"))["id"]
    [found] = trained.call("GET", "/v1/messages?q=damson&verdict=")["messages"]
    assert (found["id"], found["subject"], found["recipients"]) == (id, "Damson", ["plum@example.com"])
    assert "Damson" in trained.call("GET", f"/v1/messages/{id}")["explanation"]["text"]


READING = [("POST", "/v1/check"), ("POST", "/v1/explain"), ("GET", "/v1/messages"), ("GET", "/v1/messages/x")]


@pytest.mark.parametrize(("method", "path"), [*READING, ("POST", "/v1/reports/spam"), ("DELETE", "/v1/reports/x")])
def test_every_call_wants_a_token(trained, method, path):
    assert [trained.request(method, path, spam(), token)[0] for token in ("", "wrong", "é")] == [401] * 3


def test_the_report_token_reports_as_a_user_and_reads_nothing(trained):
    token = trained.token("report-token")
    assert [trained.request(*call, spam(), token)[0] for call in READING] == [403] * 4
    assert trained.request("POST", "/v1/reports/spam", spam("user"), token)[0] == 200
    assert trained.request("POST", "/v1/reports/spam?reporter=admin", ham("train0"), token)[0] == 403


def test_the_reply_says_when_the_daily_cap_is_reached(trained):
    replies = [trained.request("POST", "/v1/reports/spam?reporter=eager", ham(seed)) for seed in range(10)]
    assert any(status == 429 and "daily cap" in body["error"] for status, body in replies)
    trained.json("reports", "forget", "--reporter", "Eager")


def test_metrics_and_health_are_open_and_hold_nothing_private(trained):
    trained.check(spam())
    status, metrics = trained.request("GET", "/metrics", token="")
    assert status == trained.request("GET", "/healthz", token="")[0] == 200
    assert b"filterd_model_ready 1.0" in metrics and b"example" not in metrics


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/v1/check", b"", 400, "empty"),
        ("POST", "/v1/reports/ham", b"\r\n", 400, "empty"),
        ("POST", "/v1/reports/ham?id=abc", None, 404, "no recent message"),
        ("POST", "/v1/reports/ham?id=abc", ham(), 400, "not both"),
        ("POST", "/v1/check", b"x" * (2 << 20), 413, "message_size"),
        ("GET", "/v1/messages?limit=0", None, 400, "limit"),
        ("POST", "/v1/reports/spam?reportr=ann", ham(), 400, "reportr"),
        ("GET", "/v1/nothing", None, 404, "not found"),
        ("GET", "/v1/check", None, 405, "method not allowed"),
        ("GET", "/v1/messages/%00", None, 404, "no recent message"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_a_clear_error(trained, method, path, body, status, cause):
    reply = trained.request(method, path, body)
    assert reply[0] == status and cause in reply[1]["error"]


def test_a_client_that_stalls_is_dropped_and_its_memory_freed(trained):
    head = (
        f"POST /v1/check HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {trained.token()}\r\nContent-Length: 99\r\n\r\n"
    )
    for sent, answer in ((head + "Subject:", b"HTTP/1.1 408"), (head[:20], b"")):
        with socket.create_connection(("127.0.0.1", trained.http_port), 20) as client:
            client.sendall(sent.encode())
            assert client.recv(12) == answer
    eventually(lambda: trained.metric("filterd_buffered_bytes") == 0)


def test_bad_http_is_counted_and_its_token_is_neither_logged_nor_repeated(trained):
    before = trained.metric("filterd_protocol_errors_total", door="http")
    with socket.create_connection(("127.0.0.1", trained.http_port), 20) as client:
        client.sendall(f"GET /v1/messages HTTP/1.1\r\nAuthorization: Bearer {trained.token()}\0\r\n\r\n".encode())
        reply = client.makefile().read()
    assert " 400 " in reply and '{"error":"this is not valid HTTP' in reply
    assert trained.token() not in reply + trained.log and not trained.events("fault")
    assert trained.metric("filterd_protocol_errors_total", door="http") == before + 1


def test_a_compressed_body_is_refused(trained):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", trained.http_port)) as connection:
        headers = {"Authorization": f"Bearer {trained.token()}", "Content-Encoding": "gzip"}
        connection.request("POST", "/v1/reports/spam", gzip.compress(spam())[:-20], headers)
        reply = connection.getresponse()
        assert (reply.status, b"Content-Encoding" in reply.read()) == (400, True)


def test_a_report_that_is_still_coming_at_a_stop_is_learned(tmp_path):
    with Daemon(tmp_path) as daemon, socket.create_connection(("127.0.0.1", daemon.http_port)) as idle:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", daemon.http_port)) as connection:
            headers = {"Authorization": f"Bearer {daemon.token()}", "Content-Length": str(len(spam()))}
            connection.request("POST", "/v1/reports/spam", spam()[:50], headers)
            eventually(lambda: daemon.metric("filterd_buffered_bytes"))
            daemon.process.terminate()
            assert idle.recv(1) == b""  # the door is stopping
            connection.send(spam()[50:])
            assert json.load(connection.getresponse())["changed"]
        assert daemon.process.wait(60) == 0
