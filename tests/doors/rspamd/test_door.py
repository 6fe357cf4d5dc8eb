"""The real rspamc and curl, and requests that neither would send."""

import contextlib
import http.client
import json
import socket
import subprocess
import time

import pytest

from filterd.doors.rspamd import zstd
from tests.support import mail
from tests.support.framed import REJECTING
from tests.support.programs import eventually, free_port, require
from tests.support.rspamd import rspamc

PACKED = zstd.compress(mail.ham())


def scan(port, raw, *options):
    return json.loads(rspamc(port, "--json", *options, raw=raw).stdout)


def post(port, path, body, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, json.load(reply)


@pytest.mark.parametrize("options", [[], ["--compressed"]])
@pytest.mark.parametrize(("make", "action"), [(mail.ham, "no action"), (mail.spam, "add header")])
def test_rspamc_gets_the_verdict_of_the_api(filterd, port, make, action, options):
    raw = make(1) + b"more of the same\r\n" * 5000
    result, reply = filterd.check(raw), scan(port, raw, *options)
    assert (reply["score"], reply["required_score"], reply["action"]) == (pytest.approx(result["score"]), 5, action)
    assert list(reply["symbols"]) == [f"FILTERD_{result['verdict'].upper()}"]
    assert result["id"] in reply["milter"]["add_headers"]["X-Filterd"]


def test_the_action_follows_the_settings(filterd, port):
    assert b"Spam: true" in rspamc(port, raw=mail.spam()).stdout
    filterd.reload(**REJECTING)
    assert scan(port, mail.spam())["action"] == "reject"
    assert scan(port, mail.spam(), "--rcpt", "postmaster@example.com")["action"] == "add header"
    filterd.reload(action="observe")
    reply = scan(port, mail.spam(fields="X-Spam: yes\r\nx-filterd: ham\r\n"))
    assert (reply["action"], list(reply["milter"]["add_headers"])) == ("no action", ["X-Filterd"])
    assert reply["milter"]["remove_headers"] == {"x-filterd": 0}


def test_mail_of_a_user_who_has_logged_in_passes_unchanged(filterd, port):
    reply = scan(port, mail.spam(), "--user", "ann")
    assert (reply["action"], reply["milter"]["add_headers"]) == ("no action", {})
    assert 'login="ann"' in filterd.events("outgoing")[-1]


def test_the_whole_envelope_reaches_the_lists_and_the_history(filterd, port):
    filterd.reload(lists={"block": {"networks": ["192.0.2.0/24"]}})
    recipients = [f"--rcpt=<user{number}@example.com>" for number in range(1000)]
    assert scan(port, mail.ham(), "--ip=192.0.2.1", *recipients)["score"] == 100
    post(port, "/checkv2", mail.ham("latin"), From="<j\xfcrgen@example.org>", Rcpt="<bob@example.com>")
    seen = filterd.call("GET", "/v1/messages?sender=rgen@")["messages"][0]
    assert (seen["door"], seen["sender"], seen["recipients"]) == ("rspamd", "j?rgen@example.org", ["bob@example.com"])


def test_a_scan_at_delivery_follows_the_choices_of_the_user_who_learned_by_the_same_name(filterd, port):
    filterd.reload(rspamd={"secure_ip": ["127.0.0.1"]})
    for seed in range(2):
        rspamc(port, "-d", "ann@example.com", "learn_spam", raw=mail.ham(f"junked{seed}", sender="club@example.org"))
    raw = mail.ham("next", sender="club@example.org")
    actions = [scan(port, raw, "-d", f"{user}@example.com")["action"] for user in ("ann", "bob")]
    assert actions == ["add header", "no action"]


def test_learning_takes_a_password_or_a_secure_address(start_daemon, tmp_path):
    (tmp_path / "password").write_text("made-up\n")
    port, path = free_port(), str(tmp_path / "controller")
    daemon = start_daemon(
        rspamd={"listen": port, "controller": {"listen": path}, "password_file": str(tmp_path / "password")}
    )
    for options in [], ["-P", "wrong"]:
        refused = rspamc(port, *options, "learn_spam", raw=mail.spam())
        assert refused.returncode == 1
        assert b"403, learning needs a password" in refused.stdout
    assert daemon.labels() == {}

    for number, options in enumerate(
        [
            ["-P", "made-up", "-d", "Ann", "learn_spam"],
            ["-P", "made-up", "-d", "Ann", "learn_spam"],
            ["-P", daemon.token("report-token"), "-u", "bob", "learn_ham"],
            ["-P", daemon.token(), "learn_ham"],
        ]
    ):
        assert b"success = true" in rspamc(port, *options, raw=mail.ham(max(number, 1))).stdout
    daemon.reload(rspamd={"secure_ip": ["127.0.0.1"]})
    curl = [require("curl"), "--fail", "--data-binary", "@-", "--unix-socket", path, "http://localhost/learnspam"]
    subprocess.run([*curl, "-H", "Expect: 100-continue", "--expect100-timeout", "99"], input=mail.spam(), timeout=30)
    reports = {(report["reporter"], report["label"]) for report in daemon.json("reports", "list")}
    assert reports == {("ann", "spam"), ("bob", "ham"), ("admin", "ham"), ("anonymous", "spam")}


def test_the_other_calls_of_existing_scripts(port):
    ping = subprocess.check_output([require("curl"), "--silent", f"http://127.0.0.1:{port}/ping"])
    assert ping == b"pong\r\n"
    assert rspamc(port, "-f", "11", "fuzzy_add", raw=mail.spam()).returncode == 0
    assert b"404, filterd answers only" in rspamc(port, "stat").stdout


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "empty"),
        (b"plain text", 400, "not valid zstd"),
        (PACKED[:-5], 400, "cut short"),
        (PACKED * 2, 400, "one zstd frame"),
        (zstd.compress(bytes(2_000_000)), 413, "limits.message_size"),
    ],
    ids=["empty", "plain", "short", "twice", "bomb"],
)
def test_a_bad_body_is_refused_and_its_memory_given_back(filterd, port, body, status, words):
    filterd.reload(limits={"message_size": "1MB"})
    found, reply = post(port, "/checkv2", body, Compression="zstd")
    assert (found, words in reply["error"]) == (status, True)
    assert filterd.metric("filterd_buffered_bytes") == 0


def test_exims_request_may_come_in_pieces_and_outlast_a_stop(start_daemon):
    daemon, raw = start_daemon(rspamd={"listen": (port := free_port())}), mail.ham()
    head = b"CHECK RSPAMC/1.3\r\nContent-length: %d\r\nHelo: \1%b\r\n\r\n" % (len(raw), b"a" * 9000)
    with socket.create_connection(("127.0.0.1", port), 30) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in head[:3], head[3:-1], head[-1:], raw[:10]:
            client.sendall(piece)
            time.sleep(0.02)
        eventually(lambda: daemon.metric("filterd_buffered_bytes"))
        daemon.process.terminate()
        time.sleep(0.3)  # idle connections are closed within 0.02 s
        client.sendall(raw[10:])
        reply = client.makefile("rb").read()
    assert reply.startswith(b"RSPAMD/1.3 0 EX_OK\r\n")
    assert reply.endswith(b"Symbol: FILTERD_UNTRAINED(0.00)\r\n")
    assert daemon.process.wait(30) == 0
    assert not daemon.events("fault")
