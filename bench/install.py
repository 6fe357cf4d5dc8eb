"""The install pages, word for word, on a booted Debian: `python -m bench.install ROOT`, as root.

The system has no network but loopback, and its changes end with it. So filterd's libraries are first downloaded to
ROOT/var/cache/wheels, and Debian's packages must be there already:

    debootstrap --variant=minbase trixie ROOT
    printf '#!/bin/sh\\nexit 101\\n' | install /dev/stdin ROOT/usr/sbin/policy-rc.d
    chroot ROOT apt install systemd postfix dovecot-imapd dovecot-lmtpd dovecot-sieve python3-venv

The pages are followed on the stock system, on one with Sieve rules of its own, and on one with other folder names.
"""

import argparse
import contextlib
import functools
import mailbox
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support import mail, site_rules
from tests.support.programs import eventually, public_folder
from tests.support.systemd import REPOSITORY, System, started

OVERLAY = """
mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir upper work root
mount -t overlay -o "lowerdir=$2,upperdir=upper,workdir=work" overlay root
cd root
hostname localhost
echo 127.0.0.1 localhost > etc/hosts
rm -f etc/systemd/system/*.wants/postfix* etc/systemd/system/*.wants/dovecot* etc/systemd/system/*.wants/*.timer
"""
SHELL = "cd /root/filterd; export PIP_NO_INDEX=1 PIP_FIND_LINKS=/var/cache/wheels\n"
SEND = """
import smtplib, sys
to = [user + "@localhost" for user in sys.argv[1:]]
smtplib.SMTP("127.0.0.1").sendmail("sender@example.org", to, sys.stdin.buffer.read())
"""
MOVE = """
import imaplib, sys
user, subject, source, target = sys.argv[1:]
with imaplib.IMAP4("127.0.0.1") as imap:
    imap.login(user, "made-up")
    imap.create(target)
    imap.select(source)
    assert imap.uid("MOVE", imap.uid("SEARCH", "SUBJECT", subject)[1][0].decode(), target)[0] == "OK"
"""
USERS = ("alice", "bob")


class Debian(System):
    @property
    def log(self):
        return self.attempt("journalctl", "--no-pager", "--lines=15").stdout.decode()

    def shell(self, script):
        return self.run("bash", "-ec", SHELL + script)

    def follow(self, page, heading):
        section = (REPOSITORY / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n##")[0]
        print(f"  {page}: {heading}", flush=True)
        self.shell("".join(re.findall(r"(?s)```sh\n(.*?)```", section)))

    def deliver(self, users, raw, subject):
        """The folders in which the message arrives. A space parts the users."""
        raw, folders = re.sub(rb"(?m)^Subject: ", f"Subject: {subject} ".encode(), raw), []
        self.run("python3", "-c", SEND, *users.split(), input=raw)
        for user in users.split():
            fetch = functools.partial(self.run, "doveadm", "fetch", "-u", user, "mailbox", "subject", subject)
            folders += re.findall("mailbox: (.*)", eventually(fetch))
        return folders

    def move(self, subject, source, target):
        self.run("python3", "-c", MOVE, "alice", subject, source, target)
        return self.labels()

    def labels(self):
        return re.findall(r'"label": ?"(\w+)"', self.shell("filterd reports list --reporter alice --json"))

    def expect(self, what, found, wanted):
        assert found == wanted, f"{what}: {found!r}, not {wanted!r}\n{self.log}"
        print(f"  ok: {what}", flush=True)


def download_libraries(root):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    version = (root / "usr/bin/python3").readlink().name.removeprefix("python")
    wheels, pip = f"{root}/var/cache/wheels", [sys.executable, "-m", "pip", "--quiet"]
    # These are plain Python, but are published only as source.
    subprocess.run([*pip, "wheel", "--no-deps", f"--wheel-dir={wheels}", "dkimpy", "pyspf"], check=True)
    options = [f"--python-version={version}", "--only-binary=:all:", f"--dest={wheels}", f"--find-links={wheels}"]
    libraries = project["build-system"]["requires"] + project["project"]["dependencies"]
    subprocess.run([*pip, "download", *options, *libraries], check=True)


@contextlib.contextmanager
def mail_server(root):
    """Postfix and Dovecot with two users who have sorted mail, and a checkout of filterd."""
    with public_folder() as folder, started(Debian(folder), OVERLAY, root) as system:
        files = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=REPOSITORY)
        archive = subprocess.check_output(["tar", "-c", "--null", "-T-"], input=files, cwd=REPOSITORY)
        system.run("sh", "-c", "mkdir /root/filterd && tar -xC /root/filterd", input=archive)
        for user in USERS:
            system.shell(f"useradd -m {user}; echo {user}:made-up | chpasswd; mkdir /home/{user}/mail")
        for path, make in (("/var/mail/alice", mail.ham), ("/home/alice/mail/Junk", mail.spam)):
            with contextlib.closing(mailbox.mbox(system.path(path))) as box:
                for number in range(100):
                    box.add(make(number).replace(b"\r\n", b"\n"))
        system.shell("chown -R alice: /home/alice; chown -R bob: /home/bob; chown alice:mail /var/mail/alice")
        system.shell("chmod 600 /var/mail/alice; systemctl start postfix dovecot")
        yield system


def install(system):
    for heading in ("1. The program", "2. The service", "3. The first training"):
        system.follow("install.md", heading)
    system.follow("postfix.md", "The milter")
    system.follow("install.md", "4. Into the mail path")
    system.follow("dovecot.md", "Adding the rules")
    system.follow("dovecot.md", "Filing spam into Junk")


def use(system):
    system.write("/home/bob/.dovecot.sieve", site_rules.RESCUE)
    system.expect("ham is in the inbox", system.deliver("alice", mail.ham("a"), "first"), ["INBOX"])
    system.expect("spam is in Junk", system.deliver("alice", mail.spam("b"), "second"), ["Junk"])
    system.expect("a user's rule rescues mail", system.deliver("bob", mail.spam("c"), "rescued"), ["INBOX"])
    system.expect("that user's other spam is in Junk", system.deliver("bob", mail.spam("d"), "third"), ["Junk"])
    system.expect("a move to Trash is no report", system.move("second", "Junk", "Trash"), [])
    system.expect("a move to Junk reports spam", system.move("first", "INBOX", "Junk"), ["spam"])
    system.expect("a move out reports ham", system.move("first", "Junk", "INBOX"), ["ham"])
    errors = re.findall(".*(?:Error|Warning|Fatal): .*", system.run("journalctl", "-u", "dovecot"))
    system.expect("Dovecot logs no error", [line for line in errors if "Killed with signal" not in line], [])


def break_dovecot(system, version):
    settings = "/etc/dovecot/conf.d/99-fault.conf"
    faults = {
        "Dovecot is stopped": "systemctl stop dovecot",
        "a setting is fatal": f"echo 'no_such = 1' > {settings}",
        "the rules are not included": "sed -i /filterd/d /etc/dovecot/dovecot.conf",
        "a script is missing": "rm /etc/dovecot/filterd/report-ham.sieve",
        "the token is unreadable": "chgrp root /etc/dovecot/filterd/report-token",
        "Postfix has no socket": "rm /etc/dovecot/conf.d/95-system-users.conf; systemctl restart dovecot",
    }
    if version == "2.4":
        faults["logins use 2.3's format"] = f"cp config/dovecot/system-users-2.3.conf {settings}"
        faults["a pipe folder is displaced"] = f"echo 'sieve_pipe_bin_dir = /srv' > {settings}"
    else:
        faults["a script is displaced"] = f"printf 'plugin {{\\nsieve_after = /srv\\n}}\\n' > {settings}"
    system.shell("cp -a /etc/dovecot /root/dovecot")
    for what, script in faults.items():
        system.shell(script)
        found = system.attempt("filterd", "doctor")
        is_named = bool(re.search(b"problem  (sieve|delivery)", found.stdout))
        system.expect(f"doctor fails if {what}", (found.returncode, is_named), (1, True))
        system.shell("rm -r /etc/dovecot; cp -a /root/dovecot /etc; systemctl reset-failed; systemctl restart dovecot")
        system.shell("filterd doctor")


def stock(system, version):
    install(system)
    use(system)
    system.shell("systemctl stop filterd")
    system.run("python3", "-c", MOVE, "alice", "first", "INBOX", "Junk")
    system.expect("mail flows while filterd is down", system.deliver("bob", mail.ham("g"), "down"), ["INBOX"])
    system.shell("systemctl start filterd")
    eventually(lambda: not any(system.path("/var/spool/filterd").glob("[0-9]*")))
    system.expect("a move waits while filterd is down", system.labels(), ["spam"])
    news = [mail.ham(issue, sender="news@example.org") for issue in range(3)]
    for issue in (0, 1):
        if system.deliver("alice", news[issue], f"issue{issue}") == ["INBOX"]:
            system.move(f"issue{issue}", "INBOX", "Junk")
    system.expect("each user has a verdict", system.deliver("alice bob", news[2], "both"), ["Junk", "INBOX"])
    break_dovecot(system, version)
    system.follow("install.md", "Upgrading")
    system.follow("postfix.md", "The way back")
    system.follow("dovecot.md", "The way back")
    system.follow("install.md", "Removing")
    system.expect("mail flows without filterd", system.deliver("alice", mail.spam("e"), "last"), ["INBOX"])


def with_own_rules(system, version):
    home = "/srv"
    system.write("/etc/dovecot/local.conf", site_rules.CONFIG[version].replace("@HOME@", home))
    for name, text in site_rules.FILES.items():
        system.write(f"{home}/{name}", text.replace("@HOME@", home), 0o755)
    system.write(f"{home}/site/calls", "", 0o666)
    system.shell(f'systemctl restart dovecot; for each in {home}/site/*.sieve; do sievec "$each"; done')
    install(system)
    use(system)
    calls = system.path(f"{home}/site/calls").read_text().split()
    system.expect("the site's IMAPSieve rules ran", calls, ["out", "in", "out"])
    for rule in ("before", "default", "after"):
        system.expect(f"the site's {rule} script files", system.deliver("alice", mail.spam(rule), f"to-{rule}"), [rule])
    system.write("/home/bob/.dovecot.sieve", site_rules.USERS_EXTENSIONS)
    system.expect("users keep their extensions", system.deliver("bob", mail.ham("f"), "own"), ["own"])


def with_folders_below_the_inbox(system, version):
    location = {"2.3": "mail_location = maildir:~/Maildir", "2.4": "mail_driver = maildir\nmail_path = ~/Maildir"}
    inbox = "mail_inbox_path =" if version == "2.4" else ""
    system.write("/etc/dovecot/local.conf", f"{location[version]}\n{inbox}\nnamespace inbox {{\nprefix = INBOX.\n}}\n")
    install(system)
    system.shell("config/dovecot/install INBOX.Spam; config/dovecot/install; systemctl restart dovecot; filterd doctor")
    system.expect("spam is in the named folder", system.deliver("alice", mail.spam("a"), "first"), ["INBOX.Spam"])
    system.expect("a move out reports ham", system.move("first", "INBOX.Spam", "INBOX"), ["ham"])
    system.expect("a move in reports spam", system.move("first", "INBOX", "INBOX.Spam"), ["spam"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("root", type=Path)
    root = parser.parse_args().root.resolve()
    download_libraries(root)
    for trial in (stock, with_own_rules, with_folders_below_the_inbox):
        with mail_server(root) as system:
            version = system.run("dovecot", "--version")
            print(f"{trial.__name__}: Dovecot {version}, {system.run('python3', '--version')}", flush=True)
            trial(system, version[:3])


if __name__ == "__main__":
    main()
