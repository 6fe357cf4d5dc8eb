"""The daemon and `filterd learn` with accounts on a real Dovecot."""

import pytest

from filterd.config.load import load
from filterd.errors import FilterdError, Unavailable
from filterd.mail.read import read
from filterd.mailboxes.imap import connect
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.feedback import User, account, delivered
from tests.support.pem import write_certificate
from tests.support.programs import eventually, free_port

TLS = """\
ssl = yes
ssl_cert = <{folder}/certificate
ssl_key = <{folder}/key
imap_capability = IMAP4rev1 MOVE UNSELECT
service imap-login {{
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


@pytest.fixture(scope="module")
def dovecot(tmp_path_factory):
    """It has TLS, and has no IDLE."""
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    write_certificate(folder / "certificate", folder / "key", name="127.0.0.1")
    with Dovecot(TLS.format(folder=folder, port=port)) as dovecot:
        dovecot.secure = {"tls": "implicit", "port": port, "ca_file": str(folder / "certificate")}
        yield dovecot


def loaded(tmp_path, entry):
    return load(Daemon(tmp_path, feedback={"imap": [entry]}).config).feedback.imap[0]


def test_polling_learns_moves_across_a_disconnect_and_a_kill(dovecot, user, tmp_path, start_daemon):
    daemon = start_daemon(feedback={"imap": [account(dovecot, tmp_path, poll="1s", **dovecot.secure)]})
    eventually(lambda: daemon.events("imap_watching"))
    dovecot.doveadm("kick", "alice")
    with User(dovecot) as user:
        user.put("Junk", delivered(mail.spam()))
        eventually(lambda: daemon.metric("filterd_model_reports", label="spam") == 1)
        eventually(lambda: len(daemon.events("imap_watching")) == 2)
        assert daemon.metric("filterd_imap_failures_total") == 1
        daemon.kill()
        user.drag("Junk", "INBOX")
    daemon.start()
    eventually(lambda: daemon.metric("filterd_model_reports", label="ham") == 1)
    [report] = daemon.json("reports", "list")
    assert (report["reporter"], report["rank"]) == ("alice@example.com", "user")
    assert daemon.metric("filterd_imap_accounts_failing") == 0


@pytest.mark.parametrize("tls", ["implicit", "starttls"])
def test_the_certificate_and_its_name_are_verified(dovecot, user, tmp_path, tls):
    entry = account(dovecot, tmp_path, **dovecot.secure)
    entry |= {"tls": tls, "port": dovecot.imap_port} if tls == "starttls" else {}
    with connect(loaded(tmp_path, entry)) as session:
        assert ("Junk", "spam") in session.folders()
    for wrong in ({"ca_file": None}, {"host": "localhost"}):
        with pytest.raises(Unavailable, match="certificate is not trusted"), connect(loaded(tmp_path, entry | wrong)):
            pass


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"host": "imap.example.org", "tls": "none"}, "in the clear"), ({"host": "imap.example.org:993"}, "under `port`")],
)
def test_unsafe_or_mistyped_settings_are_refused(tmp_path, settings, cause):
    with pytest.raises(FilterdError, match=cause):
        loaded(tmp_path, {"user": "alice", "password_file": "password"} | settings)


def test_an_account_is_imported_without_filterds_own_verdicts(dovecot, user, tmp_path):
    wanted = {"INBOX": "ham", "Lists.Garden": "ham", "Junk": "spam"}
    for folder in (*wanted, "Trash", "Sent"):
        user.put(folder, delivered(mail.ham(folder)))
    user.put("Junk", delivered(mail.spam(), "spam"))
    user.put("INBOX", mail.ham("deleted"))
    user.delete_messages(user.newest("INBOX"))
    stopped = Daemon(tmp_path, feedback={"imap": [account(dovecot, tmp_path)]})
    assert stopped.json("learn", "--imap=alice@example.com", "--dry-run", "--since=1d")["found"] == {
        "ham": 2,
        "spam": 1,
    }
    stopped.json("learn", "--imap=alice@example.com")
    assert stopped.labels() == {read(mail.ham(folder)).id: label for folder, label in wanted.items()}
    assert not user.search("SEEN")


# Last, since Dovecot delays the logins that follow a wrong one.
def test_a_wrong_password_is_logged_and_mail_is_still_scored(dovecot, user, tmp_path, start_daemon):
    entry = account(dovecot, tmp_path, user="bob")
    (tmp_path / "password").write_text("mistyped-pässword")
    daemon = start_daemon(feedback={"imap": [entry]})
    assert "the login is refused" in eventually(lambda: daemon.events("imap_failed"))[0]
    assert "mistyped" not in daemon.log
    assert daemon.metric("filterd_imap_accounts_failing") == 1
    assert daemon.check(mail.ham())["verdict"] != "unscored"
