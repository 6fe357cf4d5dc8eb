"""A real Dovecot 2.3 in a folder of its own, with LMTP and IMAP on loopback."""

import contextlib
import pwd
import shutil
import subprocess

from tests.support.postfix import MAIL_USER, USERS, maildir_files
from tests.support.programs import eventually, free_port, public_folder, require, running

PASSWORD = "made-up"  # of each of USERS, who log in as alice or as alice@example.com

CONFIG = """\
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
hostname = mailbox.example.com
protocols = imap lmtp
listen = 127.0.0.1
ssl = no
disable_plaintext_auth = no
auth_username_format = %Ln
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
postmaster_address = postmaster@example.com
passdb {{
  driver = passwd-file
  args = {home}/users
}}
userdb {{
  driver = passwd-file
  args = {home}/users
}}
namespace inbox {{
  inbox = yes
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap_port}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
service anvil {{
  chroot =
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
"""


class Dovecot:
    """`config` is further lines of dovecot.conf, and `files` go beside it. In both, @HOME@ stands for the folder.

    The mail is MAIL_USER's. `fields` gives a user extra userdb fields, as {"bob": "userdb_quota_rule=*:bytes=1"}.
    `prepare` is called with the folder before Dovecot starts.
    """

    def __init__(self, config="", files=None, fields=None, prepare=lambda home: None):
        self.config, self.files, self.fields, self.prepare = config, files or {}, fields or {}, prepare
        self.imap_port, self.lmtp_port = free_port(), free_port()

    def __enter__(self):
        dovecot = require("dovecot", "dovecot-lmtpd and dovecot-imapd", root=True)
        with contextlib.ExitStack() as stack:
            self.home = stack.enter_context(public_folder())
            self._configure()
            self.prepare(self.home)
            stack.enter_context(running([dovecot, "-F", "-c", self.home / "dovecot.conf"], self.lmtp_port))
            eventually(lambda: "starting up" in self.log)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _configure(self):
        (self.home / "mail").mkdir()
        shutil.chown(self.home / "mail", MAIL_USER)
        ids = "{0.pw_uid}:{0.pw_gid}".format(pwd.getpwnam(MAIL_USER))
        users = "".join(
            f"{user}:{{PLAIN}}{PASSWORD}:{ids}::@HOME@/mail/{user}::{self.fields.get(user, '')}\n" for user in USERS
        )
        config = CONFIG.format(home=self.home, imap_port=self.imap_port, lmtp_port=self.lmtp_port) + self.config
        for name, text in ({"dovecot.conf": config + "\n", "users": users} | self.files).items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text.replace("@HOME@", str(self.home)))

    @property
    def log(self):
        path = self.home / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def doveadm(self, *arguments):
        command = [require("doveadm", "dovecot-core"), "-c", self.home / "dovecot.conf", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def maildir(self, user="alice"):
        return self.home / "mail" / user / "Maildir"

    def delivered(self, user="alice", count=1, folder=""):
        """The messages in a user's inbox, or in a folder such as ".Junk", once there are this many."""
        eventually(lambda: len(maildir_files(self.maildir(user) / folder)) >= count)
        return [path.read_bytes() for path in maildir_files(self.maildir(user) / folder)]
