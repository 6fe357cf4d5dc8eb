"""A user at a real IMAP client, and Dovecot with the files of config/dovecot."""

import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import idna
import msgspec
import yaml
from imapclient import IMAPClient

import filterd
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.postfix import CONFIG
from tests.support.programs import lacking, require

REPORTERS = "mail"  # a group of every Debian, which the mail user is not in
_deliveries = itertools.count()


def delivered(raw, verdict="ham"):
    """As filterd and the mail server leave a message. Each call is another delivery."""
    fields = f"Received: by mx.example.com id {next(_deliveries)}\r\nX-Filterd: {verdict}; probability=0.5000\r\n"
    return (("X-Spam-Flag: YES\r\n" if verdict == "spam" else "") + fields).encode() + raw


class User(IMAPClient):
    def __init__(self, dovecot, name="alice"):
        super().__init__("127.0.0.1", dovecot.imap_port, ssl=False, timeout=30)
        self.login(name, PASSWORD)

    def put(self, folder, raw):
        self.make(folder)
        self.append(folder, raw)

    def make(self, folder):
        if not self.folder_exists(folder):
            self.create_folder(folder)

    def newest(self, folder):
        self.select_folder(folder)
        return self.search()[-1:]

    def drag(self, source, target):
        """Move the newest message."""
        self.make(target)
        self.move(self.newest(source), target)
        self.unselect_folder()


def account(dovecot, folder, **settings):
    """An entry of feedback.imap."""
    (folder / "password").write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")
    fixed = {"host": "127.0.0.1", "port": dovecot.imap_port, "tls": "none", "user": "alice@example.com"}
    return fixed | {"password_file": str(folder / "password")} | settings


def public_filterd(folder):
    """A `filterd report` that a mail user can run, which one in root's home is not."""
    python = Path(f"/usr/bin/python{sys.version_info.major}.{sys.version_info.minor}")
    if not python.exists():
        python = Path(sys.executable).resolve()
        if not all(parent.stat().st_mode & 1 for parent in python.parents):
            lacking("needs a Python of this version that any user can run")
    for package in (filterd, idna, msgspec, yaml):
        shutil.copytree(Path(package.__file__).parent, folder / "bin" / package.__name__)
    subprocess.run([python, "-m", "compileall", "-q", folder / "bin"], check=True)
    program = folder / "bin" / "run"
    program.write_text(f"#!{python}\nfrom filterd.cli import main\nraise SystemExit(main())\n")
    program.chmod(0o755)
    return program


def install(home, *arguments):
    return subprocess.run(["sh", home / "source/install", *arguments], capture_output=True, text=True)


def sieving_dovecot(program, daemon, config="", files=None):
    """The set-up of docs/dovecot.md, with other paths, on a Dovecot that has this config and these files already."""
    require("sievec", "dovecot-sieve")
    paths = {
        "/etc/dovecot": "@HOME@",
        "/opt/filterd/bin/filterd": str(program),
        "/var/lib/filterd": "@HOME@/source",
        "/var/spool/filterd": daemon.settings["feedback"]["spool"],
        "filterd-reporters": REPORTERS,
        "11380": str(daemon.http_port),
    }
    source = {"source/report-token": daemon.token("report-token")}
    for path in (CONFIG / "dovecot").iterdir():
        text = path.read_text()
        for theirs, ours in paths.items():
            text = text.replace(theirs, ours)
        source[f"source/{path.name}"] = text

    def prepare(home):
        done = install(home)
        assert (done.returncode, done.stderr) == (0, "")

    return Dovecot(config, source | (files or {}), prepare=prepare)
