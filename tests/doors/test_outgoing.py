"""Users log in to the real Postfix, which asks the real Dovecot for their passwords."""

import contextlib
import smtplib

import pytest

from tests.support import mail
from tests.support.clients import Milter
from tests.support.daemon import Daemon
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.framed import REJECTING, deliver, postfix_with, smtp, verdict_fields
from tests.support.postfix import Postfix, shipped
from tests.support.programs import free_port

SECRET = "spam-0123456789abcdef@example.com"
RUNS = "filterd_outgoing_spam_over_limit_total"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    settings = REJECTING | {
        "workers": 2,
        "milter": {"listen": free_port()},
        "outgoing": {"spam_limit": 3, "action": "defer"},
        "people": {"domains": ["example.com"]},
        "feedback": {"spam_addresses": [SECRET]},
    }
    with Daemon(tmp_path_factory.mktemp("outgoing"), **settings) as daemon:
        yield daemon.train()


@pytest.fixture(scope="module")
def sasl():
    with Dovecot("service auth {\n unix_listener sasl {\n mode = 0666\n }\n}") as dovecot:
        yield f"smtpd_sasl_auth_enable = yes\nsmtpd_sasl_type = dovecot\nsmtpd_sasl_path = {dovecot.home}/run/sasl\n"


@contextlib.contextmanager
def logged_in(postfix, user):
    with smtp(postfix.port) as client:
        client.login(user, PASSWORD)
        yield client


def submit(daemon, raw, login, **envelope):
    """The refusal, if any, on a connection of its own, which either worker may take."""
    with Milter(daemon.settings["milter"]["listen"]) as milter:
        return milter.check(raw, login=login, **envelope).refusal


@pytest.mark.parametrize(
    ("hook", "user", "account"),
    [("milter", "alice", "alice"), ("before-queue", "bob", "bob"), ("before-queue", "bob", "[127.0.0.1]")],
)
def test_a_stolen_account_is_noticed_and_deferred_and_nothing_is_stamped_or_kept(daemon, sasl, hook, user, account):
    if hook == "milter":
        postfix = postfix_with(daemon.settings["milter"]["listen"], sasl)
    else:
        named = "smtpd_sasl_authenticated_header = yes\n" * (account == user)
        postfix = Postfix(sasl + named, shipped(f"postfix/{hook}.master.cf", daemon))
    before, history = daemon.metric(RUNS), daemon.call("GET", "/v1/messages")
    with postfix, logged_in(postfix, user) as client:
        for raw in (mail.spam(1), mail.ham(), mail.spam(2)):
            assert verdict_fields(deliver(postfix, raw, client=client)) == []
        for raw in (mail.spam(3), mail.ham()):
            with pytest.raises(smtplib.SMTPDataError, match=r"451.*run of spam"):
                client.sendmail("another@example.com", ["far@example.net"], raw)
        assert daemon.metric(RUNS) == before + 1
        assert f'login="{account}" client="127.0.0.1" messages=3' in daemon.events("outgoing_spam")[-1]
        assert daemon.call("GET", "/v1/messages") == history
        claim = "Received: from a (a [127.0.0.1])\r\n\tby mx.example.com (Postfix) with ESMTPA id 1\r\n"
        assert verdict_fields(deliver(postfix, mail.ham(fields=claim)))


def test_a_run_is_counted_over_all_workers_and_logins_of_one_person(daemon):
    logins = ["carol", "Carol@example.com"] * 10
    assert [bool(submit(daemon, mail.spam(), login)) for login in logins] == [False] * 2 + [True] * 18
    assert not submit(daemon, mail.spam(), "dave")


def test_reports_are_no_run(daemon):
    assert not any(submit(daemon, mail.spam(), "erin", recipients=[SECRET]) for _ in range(4))
