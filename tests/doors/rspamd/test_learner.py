"""The real Rspamd, with the files of config/rspamd."""

import json

import pytest

from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.framed import deliver, postfix_with, verdict_fields
from tests.support.postfix import shipped
from tests.support.programs import eventually, free_port
from tests.support.rspamd import Rspamd, rspamc


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("learner"), rspamd={"listen": (port := free_port())}) as daemon:
        section = shipped("rspamd/rspamd.conf.local").replace("11384", str(port))
        files = {
            "plugins.d/filterd.lua": shipped("rspamd/filterd.lua"),
            "override.d/classifier-bayes.conf": shipped("rspamd/classifier-bayes.conf"),
            "rspamd.conf.local": section.replace('""', f'"{daemon.token("report-token")}"'),
            # A site that lets its Bayes learn from every verdict.
            "local.d/classifier-bayes.conf": "autolearn = [-1, 1];",
        }
        with Rspamd(files) as rspamd:
            yield daemon, rspamd


def symbols(rspamd, raw, *options):
    reply = json.loads(rspamc(rspamd.scan_port, "--json", *options, raw=raw).stdout)
    return {name: symbol["score"] for name, symbol in reply["symbols"].items()}


def learn(rspamd, label, raw, *options):
    done = rspamc(rspamd.learn_port, *options, f"learn_{label}", raw=raw)
    assert done.returncode == 0, (done.stdout, rspamd.log)


def test_filterd_takes_the_place_of_bayes_whenever_it_can_judge(site):
    daemon, rspamd = site
    for seed in range(5):
        learn(rspamd, "ham", mail.ham(seed), "-d", "ann")
        learn(rspamd, "spam", mail.spam(seed), "-d", "ann")
    eventually(lambda: len(daemon.json("reports", "list", "--reporter", "ann")) == 10)
    assert list(symbols(rspamd, mail.spam("new"))) == ["BAYES_SPAM"]

    reports = len(daemon.train().labels())
    envelope = ["--ip=192.0.2.1", "--from=a@example.org", "--rcpt=b@example.com", "--rcpt=c@example.com"]
    assert symbols(rspamd, mail.spam("new"), *envelope) == {"FILTERD_SPAM": 5.1}
    logged = 'client="192.0.2.1" sender="a@example.org" recipients="b@example.com,c@example.com"'
    assert logged in daemon.events("message")[-1]
    ham = symbols(rspamd, mail.ham("new"))
    assert list(ham) == ["FILTERD_HAM"]
    assert -3 <= ham["FILTERD_HAM"] < -1.5
    assert len(daemon.labels()) == reports  # nothing was learned from those verdicts

    daemon.reload(action="observe")
    assert list(symbols(rspamd, mail.spam("new"))) == ["BAYES_SPAM"]
    daemon.reload(action="headers")


def test_each_users_report_of_one_message_is_passed_on(site):
    daemon, rspamd = site
    for user in "eve", "sam":
        learn(rspamd, "spam", mail.spam("shared", fields="Message-ID: <shared@example.net>\r\n"), "-d", user)
    eventually(lambda: daemon.json("choices", "list", "sam"))


def test_mail_through_rspamds_milter_gets_filterds_id(site):
    daemon, rspamd = site
    with postfix_with(rspamd.milter_port) as postfix:
        copy = deliver(postfix, mail.ham(fields="X-Filterd: forged\r\n"))
    (field,) = [value for name, value in verdict_fields(copy) if name == "X-Filterd"]
    assert daemon.check(copy)["id"] in field


def test_while_filterd_is_down_mail_is_scanned_and_reports_wait_in_order(site):
    daemon, rspamd = site
    before, ids = daemon.labels(), [daemon.check(mail.spam(seed))["id"] for seed in ("corrected", "last")]
    daemon.stop()
    assert symbols(rspamd, mail.ham())["FILTERD_FAIL"] == 0
    for label, seed in ("spam", "corrected"), ("ham", "corrected"), ("spam", "last"):
        learn(rspamd, label, mail.spam(seed))
    daemon.start()
    eventually(lambda: ids[1] in daemon.labels())
    assert daemon.labels() == before | {ids[0]: "ham", ids[1]: "spam"}
