"""Postfix, filterd, Dovecot and an IMAP client, set up from the shipped files. The scripts run as the mail user."""

import contextlib
import re
import smtplib
import subprocess
from types import SimpleNamespace

import pytest

from filterd import spool
from filterd.mail.read import read
from filterd.mailboxes import find
from filterd.mailboxes.folders import TRASH, plain
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.feedback import REPORTERS, User, account, delivered, public_filterd, sieving_dovecot
from tests.support.postfix import CONFIG, MAIL_USER, Postfix, shipped
from tests.support.programs import eventually, public_folder, require

OLD_MAIL = 'namespace inbox {\n  mailbox "Old mail" {\n    special_use = \\Trash\n  }\n}\n'


@contextlib.contextmanager
def site_of(daemon, dovecot):
    main = f"virtual_transport = lmtp:inet:127.0.0.1:{dovecot.lmtp_port}"
    with Postfix(main, shipped("postfix/before-queue.master.cf", daemon)) as postfix, User(dovecot) as user:

        def send(raw, folder="INBOX"):
            before = user.folder_status(folder)[b"MESSAGES"]
            with smtplib.SMTP("127.0.0.1", postfix.port) as client:
                client.sendmail("sender@example.org", "alice@example.com", raw)
            eventually(lambda: user.folder_status(folder)[b"MESSAGES"] > before)
            return read(raw).id

        def label(id):
            return daemon.call("GET", f"/v1/messages/{id}")["label"]

        yield SimpleNamespace(daemon=daemon, dovecot=dovecot, user=user, send=send, label=label)


@pytest.fixture(scope="module")
def site():
    require("dovecot", "dovecot-imapd", root=True)
    with public_folder() as home:
        daemon = Daemon(home, feedback={"spool": str(home / "spool")}, learning={"ignore": ["bob"]})
        daemon.config.chmod(0o600)
        with (
            daemon,
            sieving_dovecot(public_filterd(home), daemon, OLD_MAIL) as dovecot,
            site_of(daemon.train(), dovecot) as site,
        ):
            site.spool = home / "spool"
            yield site


def test_a_move_to_junk_teaches_spam_and_a_move_back_relabels(site):
    id = site.send(mail.ham("moved"))
    site.user.drag("INBOX", "Junk")
    assert site.label(id) == "spam"
    site.user.drag("Junk", "INBOX")
    assert site.label(id) == "ham"
    assert site.daemon.json("reports", "list", "--reporter", "alice")[0]["rank"] == "user"
    assert not re.search("Error|Warning", site.dovecot.log)


def test_flagged_mail_is_filed_and_is_no_report_until_the_user_moves_it(site):
    id = site.send(mail.spam("filed"), "Junk")
    assert site.label(id) is None
    site.user.drag("Junk", "Projects.Bin")
    assert site.label(id) == "ham"
    site.user.drag("Projects.Bin", "Junk")
    assert site.label(id) == "spam"


@pytest.mark.parametrize(
    "folder",
    ["Trash", "Deleted Items", "Trash.2025", "INBOX.Trash", "Gelöschte Elemente", "Корзина", "Old mail", "Spam"],
)
def test_deleting_from_junk_teaches_nothing(site, folder):
    id = site.send(mail.spam(folder), "Junk")
    site.user.drag("Junk", folder)
    assert site.label(id) is None


def test_a_move_by_append_teaches_unless_the_mail_is_flagged(site):
    before = site.daemon.metric("filterd_model_reports")
    site.user.put("Junk", delivered(mail.spam("uploaded"), "spam"))
    site.user.put("Junk", delivered(mail.spam("appended")))
    assert site.daemon.metric("filterd_model_reports") == before + 1
    assert site.daemon.json("reports", "list")[0]["id"] == read(mail.spam("appended")).id


def test_moves_made_while_filterd_is_down_are_kept_private_and_learned_after_it_starts(site):
    kept, undone = site.send(mail.ham("kept")), site.send(mail.ham("undone"))
    site.daemon.stop()
    try:
        site.user.drag("INBOX", "Junk")
        site.user.drag("Junk", "Archive")
        site.user.drag("INBOX", "Junk")
        files = [site.spool / entry.name for entry in spool.entries(site.spool)]
        assert [file.owner() for file in files] == [MAIL_USER] * 3
        for command in (["cat"], ["rm", "-f"]):  # by another mail user, of the same group
            stranger = {"user": "daemon", "group": "nogroup", "extra_groups": [], "env": {"LANG": "C"}}
            other = subprocess.run([*command, files[0]], capture_output=True, **stranger)
            assert re.search(b"Permission denied|not permitted", other.stderr)
    finally:
        site.daemon.start()
    eventually(lambda: not spool.entries(site.spool))
    assert (site.label(kept), site.label(undone)) == ("spam", "ham")


def test_the_check_in_the_manual_passes_as_the_mail_user(site):
    command = [site.dovecot.home / "filterd" / "filterd-report", "forget", "test"]
    subprocess.run(command, input=b"Subject: test\n\ntest\n", user=MAIL_USER, group=REPORTERS, env={}, check=True)


def test_a_refused_report_is_logged_and_the_move_goes_through(site):
    with User(site.dovecot, "bob") as bob:
        bob.put("INBOX", delivered(mail.ham("refused")))
        bob.drag("INBOX", "Junk")
        assert bob.newest("Junk") and not bob.newest("INBOX")
    eventually(lambda: "chosen to ignore this reporter" in site.dovecot.log)


def test_the_script_knows_every_name_for_trash_that_filterd_does():
    names = re.search(r'string :is "\$\{mailbox\}" \[(.*?)\]', (CONFIG / "dovecot/report-ham.sieve").read_text(), re.S)
    assert set(map(plain, re.findall('"(.*?)"', names[1]))) == TRASH


def test_watching_needs_no_sieve(tmp_path):
    with Dovecot("namespace inbox {\n  mailbox Junk {\n    auto = create\n  }\n}\n") as dovecot:
        daemon = Daemon(tmp_path, feedback={"imap": [account(dovecot, tmp_path, poll="1h")]})  # so only IDLE helps
        with daemon, site_of(daemon, dovecot) as site:
            eventually(lambda: daemon.events("imap_watching"))
            for folder, wanted in (("Trash", "spam"), ("Deleted Items", "spam"), ("INBOX", "ham")):
                id = site.send(mail.ham(folder))
                site.user.drag("INBOX", "Junk")
                eventually(lambda: site.label(id) == "spam")  # noqa: B023
                site.user.drag("Junk", folder)
                eventually(lambda: site.label(id) == wanted)  # noqa: B023
            assert [report["label"] for report in daemon.json("reports", "list")] == ["ham", "spam", "spam"]


def test_the_mbox_that_dovecot_writes_gives_back_the_ids_of_its_mail():
    inner = "From someone@example.org Sat Jan  3 10:00:00 2026\r\nSubject: inner\r\n\r\nFrom here on\r\n"
    messages = [mail.ham(1), mail.message(f"Look:\r\n\r\n{inner}"), mail.message(inner * 50), mail.ham(2)]
    with Dovecot("mail_location = mbox:~/mail:INBOX=~/mail/inbox\n") as dovecot:
        with User(dovecot) as user:
            for folder in ("INBOX", "Junk", "Trash"):
                for raw in messages:
                    user.put(folder, raw)
            user.delete_messages(user.newest("INBOX"))
        found = list(find(dovecot.home / "mail/alice/mail", skip=pytest.fail))
        ids = [read(raw).id for raw in messages]
        assert [read(each.read()).id for each in found if each.kind == "spam"] == ids
        assert [read(each.read()).id for each in found if each.kind == "ham"] == ids[:-1]
