"""A real Exim in a folder of its own. It delivers to Maildirs at example.com, and no mail can leave it."""

import contextlib
import pwd
import shutil
import subprocess

from tests.support.postfix import MAIL_USER, USERS, maildir_files
from tests.support.programs import eventually, free_port, lacking, public_folder, require, running

EXIM_USER = "Debian-exim"  # built into the program

CONFIG = """\
primary_hostname = mx.example.com
spool_directory = {home}/spool
log_file_path = {home}/spool/%slog
pid_file_path = {home}/spool/pid
keep_environment =
tls_advertise_hosts =
dns_dnssec_ok = 0
acl_smtp_rcpt = recipient
acl_smtp_data = data
{main}

begin acl
recipient:
  accept domains = example.com
         local_parts = {users}
  accept hosts = 127.0.0.1
         domains = !example.com
  deny
data:
{data_acl}
  accept

begin routers
mailbox:
  driver = accept
  domains = example.com
  local_parts = {users}
  transport = maildir
nowhere:
  driver = redirect
  data = :blackhole:

begin transports
maildir:
  driver = appendfile
  directory = {home}/mail/$local_part_data
  maildir_format
  user = {mail_user}
"""


class Exim:
    """`main` is further lines of the main section, and `data_acl` statements for the DATA ACL.

    It listens on `port`, unless `main` has local_interfaces of its own, which `port` must then match.
    """

    def __init__(self, main="", data_acl="", port=None):
        self.port, self.data_acl = port or free_port(), data_acl
        self.main = main if "\nlocal_interfaces" in f"\n{main}" else f"local_interfaces = 127.0.0.1.{self.port}\n{main}"

    def __enter__(self):
        exim = require("exim4", "exim4-daemon-heavy", root=True)
        if EXIM_USER not in {user.pw_name for user in pwd.getpwall()}:
            lacking(f"Exim needs its user: useradd --system --badname {EXIM_USER}")
        with contextlib.ExitStack() as stack:
            self.home = stack.enter_context(public_folder())
            for name, owner in (("spool", EXIM_USER), ("mail", MAIL_USER)):
                (self.home / name).mkdir()
                shutil.chown(self.home / name, owner)
            # A daemon that has dropped root could not deliver with this file, so `delivered` runs the queue.
            main = f"exim_path = {exim}\nqueue_only\n{self.main}"
            values = {"main": main, "data_acl": self.data_acl, "users": " : ".join(USERS), "mail_user": MAIL_USER}
            (self.home / "exim.conf").write_text(CONFIG.format(home=self.home, **values))
            self.command = [exim, "-C", self.home / "exim.conf"]
            stack.enter_context(running([*self.command, "-bdf"], self.port))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def log(self):
        return "".join(path.read_text(errors="replace") for path in self.home.glob("spool/*log") if path.is_file())

    def delivered(self, user="alice", count=1):
        """The messages of a user, once there are this many."""

        def files():
            subprocess.run([*self.command, "-q"], check=True)
            return maildir_files(self.home / "mail" / user)

        eventually(lambda: len(files()) >= count)
        return [path.read_bytes() for path in maildir_files(self.home / "mail" / user)]
