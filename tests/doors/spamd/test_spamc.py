"""The real spamc. Debian builds it without zlib, so test_door.py sends the request of `spamc -z`."""

import re
import subprocess

import pytest

from tests.support import mail
from tests.support.framed import FORGED, REJECTING
from tests.support.programs import require

SPAM, HAM = mail.spam(), mail.ham()


@pytest.fixture
def spamc(port):
    def run(*flags, raw=b"", to=("-d", "127.0.0.1", "-p", str(port))):
        # -x: without it, spamc hides a failure by printing the message as it came.
        command = [require("spamc"), "-F", "/dev/null", "-x", "-s", "9000000", *to, *flags]
        done = subprocess.run(command, input=raw, capture_output=True, timeout=30)
        return done.returncode, done.stdout

    return run


def score_line(filterd, raw):
    return f"{filterd.check(raw)['score']:.1f}/5.0\n".encode()


def test_ping(spamc):
    assert spamc("-K") == (0, b"SPAMD/1.5 0\n")


def test_check_prints_the_score_and_exits_1_for_spam(filterd, spamc):
    assert spamc("-c", raw=SPAM) == (1, score_line(filterd, SPAM))
    assert spamc("-c", raw=HAM) == (0, score_line(filterd, HAM))


def test_the_symbol_is_the_verdict(spamc):
    assert [spamc("-y", raw=raw) for raw in (SPAM, HAM)] == [(0, b"FILTERD_SPAM"), (0, b"FILTERD_HAM")]


def test_a_report_is_the_verdict_fields_and_nothing_from_the_message(filterd, spamc):
    form = rb"[0-9.]+/5.0\nX-Spam-Flag: YES\nX-Spam-Status: Yes, [a-z0-9=. ]+\nX-Spam-Level: \*+\nX-Filterd: spam; "
    assert re.fullmatch(form + rb"probability=[0-9.]+; id=\w+\n", spamc("-R", raw=SPAM)[1])
    assert spamc("-r", raw=SPAM) == spamc("-R", raw=SPAM)
    assert spamc("-R", raw=HAM)[1].startswith(score_line(filterd, HAM) + b"X-Spam-Status: No")
    assert spamc("-r", raw=HAM) == (0, b"")


def test_a_report_says_when_to_reject(filterd, spamc):
    filterd.reload(**REJECTING)
    assert spamc("-R", raw=SPAM)[1].endswith(b"\nAction: reject\n")
    assert b"Action" not in spamc("-R", raw=HAM)[1]


@pytest.mark.parametrize("flags", [[], ["--headers"]], ids=" ".join)
@pytest.mark.parametrize("end", [b"\r\n", b"\n"], ids=["CRLF", "LF"])
@pytest.mark.parametrize("first", [b"", b"From a@example.net Sat Jan  2 10:00:00 2027\r\n"], ids=["plain", "mbox"])
def test_filtering_changes_only_the_verdict_fields(spamc, flags, end, first):
    status, out = spamc(*flags, raw=(first + mail.spam(fields=FORGED)).replace(b"\r\n", end))
    fields = b"".join(spamc("-R", raw=SPAM)[1].splitlines(keepends=True)[1:]).replace(b"\n", b"\r\n")
    assert (status, out) == (0, (first + fields + SPAM).replace(b"\r\n", end))


@pytest.mark.parametrize("flags", [[], ["--headers"]], ids=" ".join)
@pytest.mark.parametrize("raw", [b"No header here.\n\nMore.\n", HAM + b"more text\r\n" * 500_000], ids=["bare", "5MB"])
def test_filtering_loses_no_text(spamc, flags, raw):
    status, out = spamc(*flags, raw=raw)
    assert (status, out.endswith(raw), out.count(b"X-Filterd: ")) == (0, True, 1)


def test_learning_is_off_by_default_and_spamc_does_not_claim_success(filterd, spamc):
    before = filterd.metric("filterd_model_reports")
    status, out = spamc("-L", "spam", raw=HAM)
    assert (status != 0, out, filterd.metric("filterd_model_reports")) == (True, b"", before)
    assert "spamd.allow_tell" in filterd.events("request_refused")[-1]


def test_learning_relabelling_and_forgetting_over_a_unix_socket(start_daemon, spamc, tmp_path):
    daemon = start_daemon(spamd={"listen": str(tmp_path / "spamd"), "allow_tell": True})

    def learn(kind):
        status, out = spamc("-L", kind, "-u", "Ann@example.com", raw=SPAM, to=("-U", tmp_path / "spamd"))
        assert status == 0
        return b"successfully" in out, *(daemon.metric("filterd_model_reports", label=each) for each in ("ham", "spam"))

    assert [learn("spam"), learn("spam"), learn("ham")] == [(True, 0, 1), (False, 0, 1), (True, 1, 0)]
    assert [report["reporter"] for report in daemon.json("reports", "list")] == ["ann@example.com"]
    assert [learn("forget"), learn("forget")] == [(True, 0, 0), (False, 0, 0)]
