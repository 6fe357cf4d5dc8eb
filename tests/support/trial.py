"""A site with the real Postfix and Rspamd, which follows docs/moving.md. Only paths and ports differ."""

import contextlib
import os
import re
import smtplib
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from tests.support.daemon import FILTERD, Daemon
from tests.support.postfix import CONFIG, Postfix, maildir_files, shipped
from tests.support.programs import eventually, free_port, public_folder
from tests.support.rspamd import Rspamd, rspamc
from tests.support.wire import send, verdict

OWN_FIELD = re.compile(rb"(?m)^X-Filterd:.*\n")
# What differs between any two deliveries: the queue id and the time, and the fields that Postfix makes of them.
VARYING = re.compile(rb"(?mi)\(Postfix\) with E?SMTP id \w+\n.*|^Message-Id: <[\w.]+@mx\.example\.com>")


def is_junk(copy):
    """By the rule that a site with Rspamd has. A number is the code of a refusal."""
    return isinstance(copy, int) or b"\nX-Spam: Yes\n" in copy.partition(b"\n\n")[0] + b"\n"


def comparable(copy):
    return copy if isinstance(copy, int) else VARYING.sub(b"", OWN_FIELD.sub(b"", copy, 1))


class Site:
    def __init__(self, rspamd_files=None, has_rules=True):
        self.rspamd = Rspamd(rspamd_files or {}, plugins=["milter_headers"], has_rules=has_rules)
        self.transcript, self.seconds = "", 0.0

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.rspamd)
            self.postfix = stack.enter_context(Postfix(f"smtpd_milters = inet:127.0.0.1:{self.rspamd.milter_port}\n"))
            self.daemon = daemon = Daemon(stack.enter_context(public_folder()))
            self.places = {
                "/etc/filterd": daemon.home,
                "/var/lib/filterd": daemon.state,
                "/var/spool/filterd": daemon.home / "spool",
                "/etc/postfix": self.postfix.home / "etc",
                "11380": daemon.http_port,
                "11381": free_port(),
                "11383": free_port(),
                "127.0.0.1:24": f"127.0.0.1:{free_port()}",
            }
            no_dns = f"proof: {daemon.settings['proof']}\n"
            daemon.config.write_text(self.localized(shipped("filterd.yaml", daemon)) + no_dns)
            stack.enter_context(daemon)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def localized(self, text):
        return re.sub(rf"(?:{'|'.join(self.places)})\b", lambda found: str(self.places[found[0]]), text)

    def follow(self, page, heading):
        """Run a section's commands. With no systemd here, the reload is the signal that the unit sends."""
        section = (CONFIG.parent / "docs" / page).read_text().split(f"# {heading}\n")[1].split("\n##")[0]
        environment = os.environ | {
            "PATH": f"{Path(FILTERD).parent}:{os.environ['PATH']}:/usr/sbin",
            "FILTERD_CONFIG": str(self.daemon.config),
            "MAIL_CONFIG": str(self.places["/etc/postfix"]),
        }
        started = time.monotonic()
        for line in "".join(re.findall(r"(?s)```sh\n(.*?)```", section)).splitlines():
            self.transcript += f"# {line}\n"
            if line == "systemctl reload filterd":
                self.daemon.reload()
                continue
            done = subprocess.run(["bash", "-c", self.localized(line)], env=environment, capture_output=True, text=True)
            self.transcript += done.stdout
            assert done.returncode == 0, self.transcript + done.stderr
        self.seconds += time.monotonic() - started

    def deliver(self, messages):
        """For each, the copy in the mailbox, or the code with which it was refused."""

        def refusal(number):
            try:
                send(self.postfix.port, messages[number][1], f"{number}@example.org")
            except smtplib.SMTPDataError as error:
                return error.smtp_code
            return None

        with ThreadPoolExecutor(8) as clients:
            copies = list(clients.map(refusal, range(len(messages))))
        eventually(lambda: not self.postfix.queued(), 600)
        for file in maildir_files(self.postfix.maildir()):
            copy = file.read_bytes()
            copies[int(re.match(rb"Return-Path: <(\d+)@", copy)[1])] = copy
            file.unlink()
        assert all(copies), "a message was lost"
        return copies

    def deliver_and_ask(self, messages):
        """Each copy with the action that Rspamd has logged, which near a threshold can differ between two scans."""
        copies = self.deliver(messages)
        actions = dict(re.findall(r"from: <(\d+)@example\.org>, \(default: \w \(([\w ]+)\)", self.rspamd.log))
        return [(copy, actions[str(number)]) for number, copy in enumerate(copies)]

    def teach_rspamd(self, messages):
        for label in ("ham", "spam"):
            (folder := self.daemon.home / label).mkdir()
            for number, raw in enumerate(raw for kind, raw in messages if kind == label):
                (folder / str(number)).write_bytes(raw)
            rspamc(self.rspamd.learn_port, f"learn_{label}", folder)

    def try_filterd(self, early, compared, late):
        """Each is a list of (label, message). filterd learns from the first, and is in charge for the last."""
        before, without = self.deliver_and_ask(early) + self.deliver_and_ask(compared), self.deliver(late)
        self.follow("moving.md", "1. Observe")
        self.follow("postfix.md", "The milter")
        eventually(lambda: "reload --" in self.postfix.log)
        during = self.deliver_and_ask(early)
        self.follow("moving.md", "2. Start the model")
        wavered = 0
        during += self.deliver_and_ask(compared)
        for (old, old_action), (new, action) in zip(before, during, strict=True):
            assert is_junk(new) == (action in ("add header", "reject")), (action, new)
            assert isinstance(new, int) or verdict(new)
            if comparable(old) != comparable(new):
                assert action != old_action, (old, new)
                wavered += 1
        during = [copy for copy, _ in during]
        for (label, _), copy in zip(compared, during[len(early) :], strict=True):
            if not isinstance(copy, int) and is_junk(copy) != (label == "spam"):
                self.daemon.report(label, copy)
        self.follow("moving.md", "3. Compare")
        flagged = sum(cell["messages"] for cell in self.daemon.json("compare")["table"] if cell["other"] == "spam")
        refused = sum(isinstance(copy, int) for copy in during)
        assert flagged == sum(is_junk(copy) for copy in during[len(early) :] if not isinstance(copy, int))
        self.follow("moving.md", "4. Put filterd in charge")
        in_charge = self.deliver(late)
        assert all(isinstance(copy, int) or is_junk(copy) == (verdict(copy) == "spam") for copy in in_charge)
        return SimpleNamespace(refused=refused, wavered=wavered, without=without, in_charge=in_charge)
