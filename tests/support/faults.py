"""A trial by faults: clients send mail and reports while processes are killed and the state cannot be written."""

import contextlib
import hashlib
import http.client
import itertools
import os
import random
import resource
import signal
import smtplib
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filterd.mail.read import read
from filterd.store import ledger
from filterd.store.sqlite import DURABLE, Sqlite
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.host import counts_of, refitted
from tests.support.programs import eventually, listening

VICTIMS = ["worker", "learner", "daemon", "relay"]
RELAY = Path(__file__).with_name("mortal_relay.py")


def digest(raw):
    return hashlib.sha256(raw).hexdigest()


class Trial:
    """With `disk="small"` the state folder is a file system to fill. Otherwise a limit on file size stands in."""

    def __init__(self, home, seed, disk=None):
        self.daemon = Daemon(home, workers=2, learning={"snapshot_interval": "2s"}, history={"max_messages": 20_000})
        self.arrivals, self.seed, self.disk = home / "arrivals", seed, disk
        self.accepted, self.possible = [], {}  # digests that got 250; for each id, the labels that it may have
        self.tally, self.done, self.numbers = Counter(), threading.Event(), itertools.count()

    def run(self, messages, kills):
        """Raises AssertionError if anything was lost. Returns what happened."""
        chance = random.Random(self.seed)
        faults = [VICTIMS[n % len(VICTIMS)] for n in range(kills)] + ["full disk"] * (1 + kills // 20)
        chance.shuffle(faults)
        with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
            self._start_relay()
            stack.callback(self._kill_relay)
            stack.enter_context(self.daemon)
            clients = [pool.submit(self._client, random.Random(f"{self.seed} {n}")) for n in range(4)]
            try:
                for number, fault in enumerate([*faults, None], 1):
                    self._await_accepted(messages * number // (len(faults) + 1), clients)
                    time.sleep(chance.random() / 50)
                    if fault:
                        self._inflict(fault, chance, clients)
                        self.tally[f"faults: {fault}"] += 1
            finally:
                self.done.set()
            for client in clients:
                client.result()
            self._verify()
        return self.tally + Counter({"messages accepted": len(self.accepted)})

    def _await_accepted(self, goal, clients):
        goal = max(goal, len(self.accepted) + 20)
        eventually(lambda: len(self.accepted) >= goal or any(each.done() and each.result() for each in clients), 60)

    def _inflict(self, fault, chance, clients):
        if fault == "daemon":
            self.daemon.kill()
            self.daemon.start()
        elif fault == "relay":
            self._kill_relay()
            self._start_relay()
        elif fault == "full disk":
            with self._full_disk():
                refused = self.tally["reports refused with 503"]
                eventually(lambda: self.tally["reports refused with 503"] > refused, 100)
                self._await_accepted(len(self.accepted) + 100, clients)  # and mail flows all the same
        else:
            os.kill(chance.choice(eventually(lambda: self.daemon.pids(fault))), signal.SIGKILL)

    @contextlib.contextmanager
    def _full_disk(self):
        if self.disk == "small":
            ballast = self.daemon.state / "ballast"
            full = threading.Event()
            filling = threading.Thread(target=_keep_full, args=[ballast, full])
            filling.start()
            try:
                yield
            finally:
                full.set()
                filling.join()
                ballast.unlink()
        else:
            [learner] = eventually(lambda: self.daemon.pids("learner"))
            before = resource.prlimit(learner, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
            yield
            resource.prlimit(learner, resource.RLIMIT_FSIZE, before)

    def _start_relay(self):
        self.relay = subprocess.Popen([sys.executable, "-P", RELAY, str(self.daemon.relay_port), self.arrivals])
        eventually(lambda: listening(self.daemon.relay_port))

    def _kill_relay(self):
        self.relay.kill()
        self.relay.wait()

    def _client(self, chance):
        sent = []
        while not self.done.is_set():
            try:
                with smtplib.SMTP("127.0.0.1", self.daemon.smtp_port, "client.example.org", timeout=60) as smtp:
                    while not self.done.is_set():
                        raw = chance.choice([mail.ham, mail.spam])(next(self.numbers))
                        smtp.sendmail("sender@example.org", ["reader@example.com"], raw)
                        self.accepted.append(digest(raw))
                        sent = [*sent[-30:], raw]
                        if chance.random() < 0.2:
                            self._report(chance.choice(sent), chance.choice(["ham", "spam", "spam", "forget"]))
            except OSError as error:
                replies = getattr(error, "recipients", {}).values()
                codes = [getattr(error, "smtp_code", 0), *(code for code, _ in replies)]
                assert max(codes) < 500, f"a fault was answered with a permanent refusal: {error!r}"
                self.tally["messages refused with 4xx or a closed connection"] += 1
                time.sleep(0.02)

    def _report(self, raw, action):
        """A report that was not acknowledged may or may not have been taken."""
        id, label = read(raw).id, None if action == "forget" else action
        self.possible[id] = self.possible.get(id, {None}) | {label}
        with contextlib.suppress(OSError, http.client.HTTPException):
            status, _ = self.daemon.request("POST", f"/v1/reports/{action}", raw)
            assert status in (200, 503)
            self.tally["reports acknowledged" if status == 200 else "reports refused with 503"] += 1
            if status == 200:
                self.possible[id] = {label}

    def _verify(self):
        lost = set(self.accepted) - set(self.arrivals.read_text().split())
        assert not lost, f"{len(lost)} messages got 250 and did not arrive unchanged"
        stored = self.daemon.labels()
        assert stored and [id for id, labels in self.possible.items() if stored.get(id) not in labels] == []
        database = Sqlite(ledger.SCHEMA, self.daemon.state / "ledger.db", DURABLE, advice="")
        with contextlib.closing(database):
            truth = refitted(ledger.Ledger(database))
            eventually(lambda: counts_of(self.daemon) == truth, 70)


def _keep_full(path, until):
    with path.open("wb", buffering=0) as ballast:
        while not until.wait(0.005):
            with contextlib.suppress(OSError):
                while ballast.write(bytes(1 << 20)):
                    pass
