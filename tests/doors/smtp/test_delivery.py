"""The recommended set-up, with the real programs: Postfix, the milter, the delivery door, Dovecot, Sieve and DNS."""

import os
import re
import smtplib
from types import SimpleNamespace

import pytest

from filterd.config import Settings
from filterd.config.smtp import Delivery
from filterd.config.types import Address
from filterd.doctor.relay import check_delivery
from filterd.doors.smtp.delivery import as_scanned
from filterd.mail.read import read
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dns import name_server, sign
from tests.support.dovecot import PASSWORD
from tests.support.feedback import User, public_filterd, sieving_dovecot
from tests.support.postfix import CONFIG, Postfix, maildir_files, shipped
from tests.support.programs import eventually, free_port, public_folder, require

SASL = "service auth {\n  unix_listener @HOME@/auth {\n    mode = 0666\n  }\n}\n"
MAIN = """
smtpd_sasl_auth_enable = yes
smtpd_sasl_type = dovecot
smtpd_sasl_path = {home}/auth
virtual_alias_maps = inline:{{ {{ postmaster@example.com = postmaster@example.com, bob@example.com }},
  sales@example.com=bob@example.com }}
"""
SPF_CLIENT = "127.0.0.2"


def documented_settings(ports):
    """The arguments of `postconf` in the manual, for virtual users."""
    command = re.search(r"(?m)^postconf (.*)", (CONFIG.parent / "docs/dovecot.md").read_text())[1]
    lines = [*command.replace("'", "").replace("mailbox_", "virtual_").split(), shipped("postfix/milter.cf")]
    return re.sub(r"(?<=:)(1138[13]|24)\b", lambda port: str(ports[port[0]]), "\n".join(lines))


@pytest.fixture(scope="module")
def site():
    require("dovecot", "dovecot-imapd", root=True)
    with public_folder() as home, name_server({"spf.example.org": f"v=spf1 ip4:{SPF_CLIENT} -all"}) as dns:
        ports = {"11381": free_port(), "11383": free_port(), "24": free_port()}
        daemon = Daemon(
            home,
            milter={"listen": ports["11381"]},
            delivery={"listen": ports["11383"], "relay": ports["24"]},
            feedback={"spool": str(home / "spool")},
            proof={"resolver": dns.address},
        )
        with daemon:
            dovecot = sieving_dovecot(public_filterd(home), daemon.train(), SASL)
            dovecot.lmtp_port = ports["24"]
            with dovecot, Postfix(MAIN.format(home=dovecot.home) + documented_settings(ports)) as postfix:
                yield SimpleNamespace(daemon=daemon, dovecot=dovecot, postfix=postfix)


def copies(site):
    folders = [(user, name) for user in ("alice", "bob", "postmaster") for name in ("", ".Junk")]
    return {
        path.name.partition(":")[0]: (user, name[1:] or "INBOX", path)
        for user, name in folders
        for path in maildir_files(site.dovecot.maildir(user) / name)
    }


def send(site, raw, *users, sender="sender@example.org", client="127.0.0.3", login=None, count=None):
    """The folder in which each user gets it. `site.copies` has the bytes."""
    before = copies(site)
    with smtplib.SMTP("127.0.0.1", site.postfix.port, "client.example", source_address=(client, 0)) as session:
        if login:
            session.login(login, PASSWORD)
        session.sendmail(sender, [user if "@" in user else f"{user}@example.com" for user in users], raw)
    eventually(lambda: len(copies(site)) == len(before) + (len(users) if count is None else count))
    new = [copy for name, copy in copies(site).items() if name not in before]
    site.copies = {user: path.read_bytes() for user, _, path in new}
    return {user: folder for user, folder, _ in new}


def newsletter(issue, sender):
    return mail.ham(issue, sender=sender, fields="List-Unsubscribe: <mailto:leave@example.org>\r\n")


def junk(site, name, sender):
    raw = newsletter(name, sender)
    send(site, raw, name, count=1 + (name == "postmaster"))
    with User(site.dovecot, name) as user:
        user.drag("INBOX", "Junk")


def submit(site, to, message_id, make=mail.ham, fields="", sender="alice@example.com"):
    raw = make(message_id, sender="alice@example.com", to=to, fields=f"Message-ID: {message_id}\r\n{fields}")
    send(site, raw, to, sender=sender, login="alice", count=0)


def remembered(site, name):
    return name in site.daemon.run("choices", "list", "alice").stdout.decode()


def test_after_a_move_one_message_goes_to_one_users_junk_and_the_others_inbox(site):
    junk(site, "alice", "news@example.org")
    raw = newsletter("next", "news@example.org")
    before = site.daemon.metric("filterd_messages_total")
    assert send(site, raw, "alice", "bob") == {"alice": "Junk", "bob": "INBOX"}
    assert b"alice" not in site.copies["bob"] and b"bob" not in site.copies["alice"]
    assert [copy.count(b"\nX-Filterd:") for copy in site.copies.values()] == [1, 1]
    id = read(raw).id
    assert site.daemon.metric("filterd_messages_total") == before + 1
    assert sum(id in line for line in site.daemon.events("message")) == 1
    assert [each["id"] for each in site.daemon.call("GET", "/v1/messages")["messages"]].count(id) == 1
    [line] = [line for line in site.daemon.events("copy") if id in line]
    assert 'recipient="alice@example.com" verdict="spam"' in line and "junked this sender" in line


def test_a_choice_does_not_follow_an_alias_to_someone_else(site):
    junk(site, "postmaster", "offers@example.org")
    folders = send(site, newsletter("aliased", "offers@example.org"), "postmaster", count=2)
    assert folders == {"postmaster": "Junk", "bob": "INBOX"}


def test_mail_to_an_allowed_alias_stays_allowed_for_those_behind_it(site):
    site.daemon.reload(lists={"allow": {"recipients": ["sales@example.com"]}})
    assert send(site, mail.spam("order"), "sales") == {"bob": "INBOX"}
    posing = mail.spam("posing", fields="X-Spam-Status: No, score=-100.0 required=5.0\r\n")
    assert send(site, posing, "bob") == {"bob": "Junk"}
    # For a recipient who only observes, the milter leaves that field in.
    site.daemon.reload(overrides=[{"recipients": ["postmaster@example.com"], "action": "observe"}])
    assert send(site, posing, "alice", "postmaster", count=3)["alice"] == "Junk"
    site.daemon.reload(overrides=[])


def test_a_reply_reaches_the_inbox_of_the_one_who_wrote_and_a_forgery_does_not(site):
    submit(site, "help@example.org", "<question@example.com>")
    eventually(lambda: remembered(site, "help@example.org"))
    reply = mail.spam("reply", sender="agent@example.org", fields="In-Reply-To: <question@example.com>\r\n")
    assert send(site, sign(reply), "alice", "bob") == {"alice": "INBOX", "bob": "Junk"}
    assert send(site, reply, "alice") == send(site, sign(reply, "example.net"), "alice") == {"alice": "Junk"}
    assert send(site, sign(mail.spam("no reply", sender="agent@example.org")), "alice") == {"alice": "Junk"}
    assert send(site, sign(mail.spam("unasked", sender="help@example.org")), "alice") == {"alice": "INBOX"}
    clues = site.daemon.call("POST", "/v1/explain?recipient=alice@example.com", sign(reply))["clues"]
    assert clues[0]["text"] == "a reply to their mail"


@pytest.mark.parametrize(("client", "folder"), [(SPF_CLIENT, "INBOX"), ("127.0.0.3", "Junk")])
def test_spf_at_delivery_is_about_the_real_client(site, client, folder):
    submit(site, friend := "friend@spf.example.org", "<spf@example.com>")
    eventually(lambda: remembered(site, friend))
    assert send(site, mail.spam("spf", sender=friend), "alice", sender=friend, client=client) == {"alice": folder}


def test_automatic_mail_and_spam_make_no_correspondents(site):
    submit(site, "away@example.org", "<1@example.com>", fields="Auto-Submitted: auto-replied\r\n")
    submit(site, "bounce@example.org", "<2@example.com>", sender="")
    submit(site, "victim@example.org", "<3@example.com>", mail.spam)
    submit(site, "last@example.org", "<4@example.com>")
    eventually(lambda: remembered(site, "last@example.org"))
    assert not any(remembered(site, f"{name}@example.org") for name in ("away", "bounce", "victim"))


def test_a_run_of_spam_makes_no_correspondents(site):
    site.daemon.reload(outgoing={"spam_limit": 2})
    for number, make in enumerate([mail.spam, mail.spam, mail.ham]):
        submit(site, f"run{number}@example.org", f"<run{number}@example.com>", make)
    site.daemon.reload(outgoing={"spam_limit": 100})
    submit(site, "after@example.org", "<after@example.com>")
    eventually(lambda: remembered(site, "after@example.org"))
    assert not remembered(site, "run2@example.org")


def test_a_users_own_mail_passes_unchanged(site):
    assert send(site, mail.spam("own"), "bob", login="postmaster") == {"bob": "INBOX"}
    assert b"X-Filterd" not in site.copies["bob"]


def test_the_door_believes_no_verdict_in_the_header(site):
    forged = "X-Filterd: ham; probability=0.0000\r\nX-Spam-Flag: NO\r\n"
    with smtplib.LMTP("127.0.0.1", site.daemon.settings["delivery"]["listen"]) as client:
        before = copies(site)
        client.sendmail("sender@example.org", "bob@example.com", mail.spam("forged", fields=forged))
    assert [copy[1] for name, copy in copies(site).items() if name not in before] == ["Junk"]


def test_the_door_scores_what_the_milter_saw():
    raw = mail.ham(fields="Received: from a.example ([192.0.2.1]) by b.example\r\n")
    added = b"X-Filterd: unsure; probability=0.5\r\nReceived: from b.example ([192.0.2.2])\r\n\tby mx.example.com\r\n"
    verdict, scanned = as_scanned(added + raw)
    assert (verdict, read(scanned).excerpt) == ("unsure", read(raw).excerpt)


def test_the_doctor_finds_a_postfix_that_leaves_the_door_out(site, monkeypatch, tmp_path):
    door = site.daemon.settings["delivery"]
    monkeypatch.setenv("MAIL_CONFIG", str(tmp_path))

    def findings(main, **changed):
        (tmp_path / "main.cf").write_text(main + "\n")
        os.utime(tmp_path / "main.cf", (0, 0))
        delivery = Delivery(**{name: Address(f"127.0.0.1:{port}") for name, port in (door | changed).items()})
        return " ".join(f"{each.level}: {each.text}" for each in check_delivery(Settings(delivery=delivery)))

    main = documented_settings({"11381": 1, "11383": door["listen"], "24": door["relay"]})
    assert findings(main).startswith("ok: ") and findings("") == ""
    assert findings(main, relay=free_port()).startswith("problem: ")
    assert "problem: lmtp_send_xforward_command is off" in findings(main.replace("=yes", "=no"))
    assert "mail waits while" in findings(main.replace(f",[127.0.0.1]:{door['relay']}", ""))
    assert "share one verdict" in findings("virtual_transport = lmtp:unix:private/dovecot-lmtp")


def test_mail_goes_past_the_door_if_it_is_too_large_or_filterd_is_down(site):
    site.daemon.reload(limits={"message_size": "100KB"})
    assert send(site, mail.spam("large") + b"winner prize casino\r\n" * 9000, "bob") == {"bob": "Junk"}
    site.daemon.stop()
    assert send(site, mail.ham("down"), "alice", "bob") == {"alice": "INBOX", "bob": "INBOX"}
    site.daemon.start()
