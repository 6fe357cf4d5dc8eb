"""A real Postfix in a folder of its own, with set-ups from config/postfix. No mail can leave it."""

import contextlib
import mailbox
import os
import pwd
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.programs import eventually, free_port, kill_family, public_folder, require, running

CONFIG = Path(__file__).parents[2] / "config"
MAIL_USER = "nobody"  # who owns the mailboxes
USERS = ("alice", "bob", "postmaster")  # at example.com, with a Maildir each; mbox@example.com has an mbox

MAIN = """\
compatibility_level = 3.6
queue_directory = {home}/queue
data_directory = {home}/data
maillog_file_prefixes = {home}
maillog_file = {home}/log
myhostname = mx.example.com
mydestination =
mynetworks = 127.0.0.1/32
inet_interfaces = 127.0.0.1
inet_protocols = all
alias_maps =
default_transport = discard:no mail leaves the test
relay_transport = $default_transport
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
in_flow_delay = 0
smtpd_error_sleep_time = 0
virtual_mailbox_domains = example.com
virtual_mailbox_base = {home}/mail
virtual_mailbox_maps = inline:{{ {mailboxes} mbox@example.com=mbox }}
virtual_mailbox_limit = 0
virtual_uid_maps = static:{user.pw_uid}
virtual_gid_maps = static:{user.pw_gid}
"""
MASTER = """\
127.0.0.1:{submission} inet n - n - - smtpd
pickup   unix       n - n 60  1 pickup
cleanup  unix       n - n -   0 cleanup
qmgr     unix       n - n 300 1 qmgr
rewrite  unix       - - n -   - trivial-rewrite
bounce   unix       - - n -   0 bounce
defer    unix       - - n -   0 bounce
trace    unix       - - n -   0 bounce
flush    unix       n - n -   0 flush
proxymap unix       - - n -   - proxymap
showq    unix       n - n -   - showq
error    unix       - - n -   - error
retry    unix       - - n -   - error
discard  unix       - - n -   - discard
virtual  unix       - n n -   - virtual
lmtp     unix       - - n -   - lmtp
anvil    unix       - - n -   1 anvil
scache   unix       - - n -   1 scache
postlog  unix-dgram n - n -   1 postlogd
"""
QUEUES = ("incoming", "active", "deferred", "hold")
OTHER_FOLDERS = ("bounce", "corrupt", "defer", "flush", "maildrop", "pid", "private", "public", "saved", "trace")


def shipped(name, daemon=None):
    """A file under config/, with the daemon's ports in place of 10025 and 10026."""
    text = (CONFIG / name).read_text()
    ports = {"10025": daemon.smtp_port, "10026": daemon.relay_port} if daemon else {}
    return re.sub(r"\b1002[56]\b", lambda found: str(ports.get(found[0], found[0])), text)


def maildir_files(folder):
    return sorted(path for part in ("new", "cur") for path in (folder / part).glob("*"))


class Postfix:
    """`main` and `master` are further lines for those files, and `files` go beside them.

    `port` stands for port 25: it is the "smtp inet" service of `master`, or else a plain one. `submission_port` is
    always a plain one. Only 127.0.0.1 is in mynetworks, so a client that binds 127.0.0.2 is a stranger.
    """

    def __init__(self, main="", master="", files=None):
        self.main, self.master, self.files = main, master, files or {}
        self.port, self.submission_port = free_port(), free_port()

    def __enter__(self):
        postconf = require("postconf", "postfix", root=True)
        programs = subprocess.check_output([postconf, "-dh", "daemon_directory"], text=True).strip()
        with contextlib.ExitStack() as stack:
            self.home = stack.enter_context(public_folder())
            self._configure()
            # Postfix's master ends its whole process group, so it gets one of its own.
            command = [f"{programs}/master", "-d", "-c", self.home / "etc"]
            master = stack.enter_context(running(command, self.submission_port, start_new_session=True))
            # An smtpd can outlive SIGTERM, and would then share its port with the next Postfix (SO_REUSEPORT).
            stack.callback(kill_family, master)
            eventually(lambda: "daemon started" in self.log)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _configure(self):
        for name in ("etc", "data", "mail", *(f"queue/{name}" for name in QUEUES + OTHER_FOLDERS)):
            (self.home / name).mkdir(parents=True)
            shutil.chown(self.home / name, {"etc": "root", "mail": MAIL_USER}.get(name, "postfix"))
        mailboxes = " ".join(f"{user}@example.com={user}/" for user in USERS)
        main = MAIN.format(home=self.home, mailboxes=mailboxes, user=pwd.getpwnam(MAIL_USER)) + self.main
        master, found = re.subn(r"(?m)^smtp(?= +inet)", f"127.0.0.1:{self.port}", self.master)
        master += "" if found else f"\n127.0.0.1:{self.port} inet n - n - - smtpd"
        files = {"main.cf": main, "master.cf": MASTER.format(submission=self.submission_port) + master}
        for name, text in (files | self.files).items():
            path = self.home / "etc" / name
            path.write_text(text + "\n")
            os.utime(path, (0, 0))  # Postfix waits for a file that has only just been written

    @property
    def log(self):
        path = self.home / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def run(self, program, *arguments):
        """Run a command such as postqueue or postsuper on this instance, and return what it prints."""
        command = [require(program, "postfix"), "-c", self.home / "etc", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def queued(self):
        return [path for name in QUEUES for path in (self.home / "queue" / name).rglob("*") if path.is_file()]

    def maildir(self, user="alice"):
        return self.home / "mail" / user

    def delivered(self, user="alice", count=1):
        """The messages of a user, oldest first, once there are this many."""
        eventually(lambda: len(self._messages(user)) >= count)
        return self._messages(user)

    def _messages(self, user):
        path = self.maildir(user)
        if not path.is_file():
            return [file.read_bytes() for file in sorted(maildir_files(path), key=lambda file: file.stat().st_mtime)]
        with contextlib.closing(mailbox.mbox(path)) as box:
            return [box.get_bytes(key, from_=True) for key in box.iterkeys()]
