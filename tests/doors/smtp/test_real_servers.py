"""filterd with real Postfix, Exim and Dovecot, set up with the files in config/ as they are shipped."""

import random
import smtplib

import dkim
import pytest

from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.exim import Exim
from tests.support.pem import dkim_key_and_record
from tests.support.postfix import Postfix, shipped
from tests.support.programs import eventually
from tests.support.wire import ALICE, BOB, SENDER, SMUGGLED, SOURCE_ROUTES, STRANGER, Wire, forward_of, send, verdict

SPAM_TO, HAM_TO = "spam-SECRET@example.com", "ham-SECRET@example.com"
BLOCKED = "blocked@example.net"
EDGE = {"local_domains": ["example.com"], "forward": "proxy_v2", "hostname": "edge.example.com"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    feedback = {"spam_addresses": [SPAM_TO], "ham_addresses": [HAM_TO]}
    lists = {"block": {"senders": [BLOCKED]}}
    with Daemon(tmp_path_factory.mktemp("smtp"), action="reject", lists=lists, feedback=feedback) as daemon:
        yield daemon.train()


def use(daemon, **smtp):
    """Give the daemon these settings of the proxy and no others."""
    daemon.settings["smtp"] = {"listen": f"127.0.0.1:{daemon.smtp_port}", "relay": f"127.0.0.1:{daemon.relay_port}"}
    daemon.reload(smtp=smtp)
    return daemon


@pytest.fixture(scope="class", params=["before-queue", "after-queue"])
def hook(request):
    return request.param


@pytest.fixture(scope="class")
def beside(trained, hook):
    master = shipped(f"postfix/{hook}.master.cf", trained) + shipped("postfix/reports.master.cf")
    files = {
        name: shipped(f"postfix/{name}", trained) for name in ("filterd-report-aliases", "filterd-report-transport")
    }
    use(trained)
    with Postfix(shipped("postfix/reports.main.cf"), master, files) as postfix:
        yield postfix


def arrival(server, word, user="alice"):
    """The one delivered message that has this word in it."""
    (message,) = eventually(lambda: [found for found in server.delivered(user, 0) if word in found])
    return message


@pytest.fixture(scope="module")
def signed():
    """A signed message with all that tempts a relay to rewrite it, and a function that verifies a copy."""
    key, record = dkim_key_and_record()
    fields = "X-Spam-Flag: NO\r\nX-Note:  odd ,\r\n\tfolding \r\n"
    raw = mail.ham("signed", fields=fields) + ".a dot\r\nFrom here, trailing space \r\nsigné\r\n".encode()
    names = [b"from", b"subject", b"x-note"]
    signature = dkim.sign(raw, b"s", b"example.org", key, canonicalize=(b"simple", b"simple"), include_headers=names)
    return signature + raw, lambda copy: dkim.verify(copy, dnsfunc=lambda name, timeout: record.encode())


class TestBesidePostfix:
    def test_reporting_the_delivered_file_changes_the_next_verdict(self, trained, beside, hook):
        def offer(number):
            words = random.Random(hook).randbytes(400).hex(" ", 3)
            return mail.message(f"{words} {hook}-copy{number}", hook, f"{hook}@example.net")

        send(beside.port, offer(1))
        first = arrival(beside, f"{hook}-copy1".encode())
        assert verdict(first) != "spam"
        assert b"\nX-Spam-Status: No, score=" in first
        assert f"id={trained.report('spam', first)['id']}".encode() in first
        send(beside.port, offer(2), to=["postmaster@example.com"])
        assert verdict(arrival(beside, f"{hook}-copy2".encode(), "postmaster")) == "spam"
        trained.report("forget", first)  # or the other hook's offer, which is much like it, is known already
        trained.settle()

    def test_both_logs_name_the_real_client(self, trained, beside, hook):
        send(beside.port, mail.ham(), sender=f"{hook}@example.org")
        line = eventually(lambda: [line for line in trained.events("message") if f"{hook}@example.org" in line])[0]
        assert f'client="{STRANGER}"' in line
        eventually(lambda: f"orig_client=unknown[{STRANGER}]" in beside.log)

    def test_spam_is_refused_before_the_queue_and_only_tagged_after_it(self, beside, hook):
        raw = mail.spam(1, sender=BLOCKED) + b"to be refused\r\n"
        if hook == "before-queue":
            with pytest.raises(smtplib.SMTPDataError, match=r"550.*Refused as spam"):
                send(beside.port, raw)
        else:
            send(beside.port, raw)
            assert b"\nX-Spam-Flag: YES\n" in arrival(beside, b"to be refused")
            assert "status=bounced" not in beside.log

    def test_submitted_mail_is_not_filtered(self, beside):
        send(beside.submission_port, mail.spam(2) + b"submitted\r\n", source="127.0.0.1")
        assert b"X-Filterd" not in arrival(beside, b"submitted")

    def test_a_signature_still_verifies(self, beside, signed):
        raw, verify = signed
        send(beside.port, raw)
        copy = arrival(beside, b"DKIM-Signature")
        assert (verdict(copy), verify(copy), verify(copy + b"more")) == ("ham", True, False)
        assert b"X-Spam-Flag" not in copy

    def test_dsn_parameters_reach_the_final_delivery(self, beside):
        options = {
            "mail_options": ["RET=HDRS", "ENVID=made+2Bup"],
            "rcpt_options": ["NOTIFY=SUCCESS", "ORCPT=rfc822;o@x"],
        }
        send(beside.port, mail.ham(3), sender=BOB, **options)
        notice = arrival(beside, b"Original-Envelope-Id: made+up", "bob")
        assert b"Original-Recipient: rfc822;o@x" in notice
        assert b"Action: delivered" in notice

    def test_international_and_null_senders_arrive(self, beside):
        send(beside.port, mail.ham(4) + b"international\r\n", sender="zoë@example.org", mail_options=["SMTPUTF8"])
        send(beside.port, mail.ham(5) + b"from nobody\r\n", sender="")
        assert arrival(beside, b"international").startswith("Return-Path: <zoë@example.org>".encode())
        assert arrival(beside, b"from nobody").startswith(b"Return-Path: <>")

    def test_a_path_with_a_name_in_it_arrives_as_it_does_without_filterd(self, beside):
        with Wire(beside.port) as wire:
            wire.send(mail.ham(6) + b"from a scanner\r\n", sender=f"Scanner <{SENDER}>", to=[f"<{ALICE}>"])
        assert arrival(beside, b"from a scanner").startswith(f"Return-Path: <{SENDER}>".encode())

    def test_a_stranger_cannot_relay(self, beside):
        with pytest.raises(smtplib.SMTPRecipientsRefused):
            send(beside.port, mail.ham(), to=["victim@example.net"])

    @pytest.mark.parametrize("port", ["port", "submission_port"])
    def test_a_forward_to_the_secret_address_is_learned(self, trained, beside, hook, port):
        spam, name = mail.spam(hook + port) + b"a line of over 998 bytes" * 50 + b"\r\n", f"{hook}.{port}@example.com"
        send(getattr(beside, port), forward_of(spam), sender=name, to=[SPAM_TO])
        eventually(lambda: any(name in line and "Learned 1 of 1" in line for line in trained.events("report_mail")))
        assert not trained.report("spam", spam)["changed"]
        assert "secret" not in trained.log.lower()

    def test_a_user_who_forwards_inline_is_told_what_to_do(self, beside):
        send(beside.submission_port, mail.spam(), sender=BOB, to=[HAM_TO], source="127.0.0.1")
        assert b"Nothing was learned" in arrival(beside, b"Action: failed", "bob")

    def test_a_report_that_is_also_sent_to_a_person_reaches_both(self, trained, beside, hook):
        attached = mail.ham(f"mixed{hook}")
        raw = forward_of(attached, text="for both")
        refused = send(beside.port, raw, to=[ALICE, HAM_TO], sender=f"mixed-{hook}@example.org")
        assert b"for both" in arrival(beside, b"for both")
        if hook == "before-queue":
            assert {to: code for to, (code, _) in refused.items()} == {HAM_TO: 452}
            send(beside.port, raw, to=[HAM_TO], sender=f"mixed-{hook}@example.org")
        else:
            eventually(lambda: "status=deferred" in beside.log or not beside.queued())
            beside.run("postqueue", "-f")
        eventually(lambda: any(f"mixed-{hook}" in line for line in trained.events("report_mail")))
        assert not trained.report("ham", attached)["changed"]


def test_with_filterd_down_postfix_defers_before_the_queue(tmp_path):
    master = shipped("postfix/before-queue.master.cf", Daemon(tmp_path))
    with Postfix(master=master) as postfix, pytest.raises(smtplib.SMTPException, match="451"):
        send(postfix.port, mail.ham())


def test_mail_queued_for_a_filterd_that_is_gone_is_freed_by_requeueing(tmp_path):
    with Postfix(master=shipped("postfix/after-queue.master.cf", Daemon(tmp_path))) as postfix:
        send(postfix.port, mail.ham())
        eventually(lambda: any("deferred" in path.parts for path in postfix.queued()))
        postfix.run("postsuper", "-r", "ALL")
        postfix.run("postqueue", "-f")
        assert postfix.delivered()[0].endswith(mail.ham().replace(b"\r", b"")[-100:])


@pytest.fixture(scope="class", params=["postfix", "postfix-proxy_v1", "postfix-xclient", "exim"])
def behind(request, trained):
    """A server that would relay for filterd's own address."""
    name, _, forward = request.param.partition("-")
    use(trained, **EDGE | ({"forward": forward} if forward else {}))
    master = shipped("postfix/behind-filterd.master.cf", trained)
    if forward == "xclient":
        master = master.replace("smtpd_upstream_proxy_protocol=haproxy", "smtpd_authorized_xclient_hosts=127.0.0.1")
    exim = Exim(shipped("exim/behind-filterd.conf", trained), port=trained.relay_port)
    with exim if name == "exim" else Postfix(master=master) as server:
        yield server


class TestOnPort25:
    def test_the_server_sees_each_real_client(self, trained, behind):
        for source in ("127.0.0.7", "127.0.0.8"):
            send(trained.smtp_port, mail.ham() + f"via {source}\r\n".encode(), source=source)
            copy = arrival(behind, f"via {source}".encode())
            theirs, ours = copy.split(b"Received: ")[1:3]
            assert f"[{source}]".encode() in theirs
            assert ours.startswith(f"from client.example.org ([{source}])\n\tby edge.example.com".encode())

    def test_the_servers_refusal_of_a_recipient_comes_back(self, trained, behind):
        refused = send(trained.smtp_port, mail.ham(), to=["unknown@example.com", BOB])
        assert {to: code for to, (code, _) in refused.items()} == {"unknown@example.com": 550}
        assert verdict(behind.delivered("bob")[0]) == "ham"

    @pytest.mark.parametrize("line", [b"From a", b">From b", b"\xef\xbb\xbfFrom c", b"From d\r\n folded"])
    def test_an_mbox_line_cannot_push_the_verdict_out_of_the_header(self, trained, behind, line):
        send(trained.smtp_port, line + b"\r\n" + mail.ham(fields="X-Spam-Flag: NO\r\n") + line.hex().encode())
        header = arrival(behind, line.hex().encode()).partition(b"\n\n")[0]
        assert (verdict(header), b"\nSubject: " in header, b"X-Spam-Flag" in header) == ("ham", True, False)

    def test_no_source_route_gets_through(self, trained, behind):
        with Wire(trained.smtp_port, source="127.0.0.1") as wire:
            wire.ask(f"MAIL FROM:<{SENDER}>")
            assert {wire.ask(f"RCPT TO:<{to}>") for to in SOURCE_ROUTES} == {"550 5.7.1 Relay access denied"}

    def test_no_message_can_be_smuggled_inside_another(self, trained, behind):
        for ending in SMUGGLED:
            with Wire(trained.smtp_port) as wire:
                assert wire.smuggle(ending, to="postmaster@example.com").startswith("250")
        copies = behind.delivered("postmaster", len(SMUGGLED))
        assert [b"\nMAIL FROM:<boss@example.com>\n" in copy for copy in copies] == [True] * len(SMUGGLED)

    def test_a_signature_still_verifies(self, trained, behind, signed):
        raw, verify = signed
        send(trained.smtp_port, raw)
        assert verify(arrival(behind, b"DKIM-Signature"))


@pytest.mark.parametrize("forward", ["proxy_v2", "xclient"])
@pytest.mark.parametrize("rule", ["client_restrictions=check_client_access", "helo_restrictions=check_helo_access"])
def test_postfixs_refusal_of_one_client_reaches_that_client(trained, forward, rule):
    use(trained, **EDGE | {"forward": forward})
    master = shipped("postfix/behind-filterd.master.cf", trained)
    if forward == "xclient":
        master = master.replace("smtpd_upstream_proxy_protocol=haproxy", "smtpd_authorized_xclient_hosts=127.0.0.1")
    main = (
        f"smtpd_delay_reject=no\nsmtpd_helo_required=yes\nsmtpd_{rule} inline:{{127.0.0.7=REJECT,bad.example=REJECT}}"
    )
    with Postfix(main, master), Wire(trained.smtp_port, "EHLO", "127.0.0.7") as wire:
        wire.ask("EHLO bad.example")
        assert wire.ask("MAIL FROM:<>").startswith("554 5.7.1")
        assert send(trained.smtp_port, mail.ham()) == {}


@pytest.mark.parametrize("forward", ["proxy_v1", "proxy_v2"])
@pytest.mark.parametrize("server", [Postfix, Exim])
def test_a_relay_that_expects_no_proxy_header_bounces_nothing(trained, server, forward):
    with server() as relay:
        use(trained, **EDGE | {"forward": forward, "relay": f"127.0.0.1:{relay.port}"})
        with Wire(trained.smtp_port) as wire:
            assert wire.begin()[-2:] == ["451", "451"]


def test_smtputf8_is_not_offered_before_a_postfix_that_lacks_it(trained):
    use(trained, **EDGE)
    master = shipped("postfix/behind-filterd.master.cf", trained)
    with Postfix("smtputf8_enable = no", master), Wire(trained.smtp_port) as wire:
        assert "DSN" in wire.offers
        assert "SMTPUTF8" not in wire.offers
        assert wire.ask("MAIL FROM:<zoë@example.org> SMTPUTF8").startswith("555")


def test_lmtp_from_postfix_to_dovecot_gives_each_recipient_its_own_result(start_daemon):
    quota = "mail_plugins = quota\nplugin {\n  quota = maildir\n}\n"
    config = shipped("dovecot/lmtp.conf").replace("user = filterd", "user = root") + quota
    with Dovecot(config, fields={"bob": "userdb_quota_rule=*:bytes=1"}) as dovecot:
        smtp = {"protocol": "lmtp", "listen": f"{dovecot.home}/filterd", "relay": f"{dovecot.home}/run/lmtp-filterd"}
        daemon = start_daemon(smtp=smtp).train()
        with Wire(smtp["listen"], "LHLO") as wire:
            assert wire.begin(to=[BOB, "unknown@example.com", ALICE]) == ["250", "250", "550", "250", "354"]
            full, saved = wire.ask(mail.ham() + b"."), wire.reply()
        assert (full[:3], saved[:3]) == ("552", "250")
        assert (BOB in full, ALICE in saved) == (True, True)
        with Postfix(f"virtual_transport = lmtp:unix:{smtp['listen']}") as postfix:
            send(postfix.port, mail.ham(1), to=[ALICE, BOB])
            assert [verdict(copy) for copy in dovecot.delivered("alice", 2)] == ["ham", "ham"]
            eventually(lambda: "status=bounced" in postfix.log and "status=sent" in postfix.log)
        assert daemon.metric("filterd_messages_total", door="lmtp") == 2
        daemon.stop()
