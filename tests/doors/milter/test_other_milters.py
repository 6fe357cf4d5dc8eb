"""The real Postfix with OpenDKIM and Rspamd, and filterd beside them in each way that the docs describe."""

import contextlib
import smtplib

import pytest

from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dns import name_server, sign
from tests.support.framed import deliver, verdict_fields
from tests.support.milters import GTUBE, opendkim, rspamd
from tests.support.postfix import Postfix, shipped
from tests.support.programs import free_port

LISTS = {
    "allow": {"domains": ["example.org"]},
    "block": {"networks": ["127.0.0.2"]},
    "trusted_hosts": ["mx.example.com"],
}
PASS = "Authentication-Results: mx.example.com; dkim=pass header.d=example.org\r\n"
FORGERIES = [
    PASS,
    PASS.replace(";", " x;"),
    PASS.replace("mx.", "mx\N{SOFT HYPHEN}."),
    PASS + "Received: by mx.example.com (Postfix)\r\n",
]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with name_server() as dns:
        settings = {"milter": {"listen": free_port()}, "proof": {"resolver": dns.address, "timeout": 15}}
        with Daemon(tmp_path_factory.mktemp("milters"), lists=LISTS, workers=2, **settings) as daemon:
            yield daemon


@pytest.fixture(scope="module")
def others():
    with opendkim() as dkim, rspamd() as port:
        yield dkim, f"inet:127.0.0.1:{dkim.port} inet:127.0.0.1:{port}"


@contextlib.contextmanager
def site(daemon, hook, milters):
    if hook == "milter":
        own = daemon.settings["milter"]
        main = shipped("postfix/milter.cf").replace("11381", str(own["listen"]))
        main, master = main.replace("smtpd_milters =", f"smtpd_milters = {milters}"), ""
    else:
        main, master = f"smtpd_milters = {milters}\n", shipped(f"postfix/{hook}.master.cf", daemon)
    with Postfix(main + "milter_default_action = accept\n", master) as postfix:
        yield postfix


def from_outside(postfix, raw):
    with smtplib.SMTP("127.0.0.1", postfix.port, "client.example.org", 30, ("127.0.0.2", 0)) as client:
        return deliver(postfix, raw, client=client)


def is_allowed(copy):
    return "score=-100.0" in dict(verdict_fields(copy))["X-Spam-Status"]


@pytest.mark.parametrize("hook", ["milter", "after-queue"])
def test_the_other_milters_work_as_before_and_only_a_true_pass_counts(daemon, others, hook):
    dkim, milters = others
    with site(daemon, hook, milters) as postfix:
        with pytest.raises(smtplib.SMTPDataError, match="Gtube"):
            from_outside(postfix, mail.ham() + GTUBE)
        assert b"DKIM-Signature:" in deliver(postfix, mail.ham(sender="bob@example.com"))
        genuine = from_outside(postfix, dkim.signed(mail.ham()))  # with a key that only OpenDKIM knows
        assert is_allowed(genuine) == (hook != "milter") and b"dkim=pass" in genuine
        assert is_allowed(from_outside(postfix, sign(mail.ham())))
        assert genuine.count(b"X-Filterd:") == 1
        for forgery in FORGERIES:
            assert not is_allowed(from_outside(postfix, mail.ham(fields=forgery))), forgery
        identity = b"@example.net=3B=20dkim=3Dpass=20header.d=3Dexample.org=20header.s=3D@example.net"
        assert not is_allowed(from_outside(postfix, dkim.signed(mail.ham(), "example.net", identity=identity)))


@pytest.mark.parametrize("hook", ["milter", "after-queue", "before-queue"])
def test_no_forgery_vouches_while_opendkim_is_down(daemon, hook):
    with site(daemon, hook, f"inet:127.0.0.1:{free_port()}") as postfix:
        assert is_allowed(from_outside(postfix, sign(mail.ham())))
        for forgery in FORGERIES:
            copy = from_outside(postfix, mail.ham(fields=forgery))
            assert b"dkim=pass" in copy and not is_allowed(copy), forgery


def test_no_field_vouches_where_the_caller_may_have_added_no_received(daemon):
    assert "listed" not in daemon.check(mail.ham(fields=PASS + "Received: by mx.example.com\r\n"))
