"""The real `filterd serve`, on free loopback ports, driven from outside."""

import contextlib
import http.client
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from filterd.control.client import Client
from filterd.control.requests import Refit
from tests.support import mail
from tests.support.programs import eventually, free_port

FILTERD = os.environ.get("FILTERD_COMMAND") or str(Path(sys.executable).with_name("filterd"))


def merged(old, new):
    both = {key: merged(old[key], new[key]) for key in old.keys() & new.keys() if isinstance(new[key], dict)}
    return old | new | both


class Daemon:
    """Settings are given as in the YAML file, and merged into the defaults. Nothing listens on `relay_port`."""

    def __init__(self, home, **settings):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.state, self.config, self.log_file = self.home / "state", self.home / "filterd.yaml", self.home / "log"
        self.smtp_port, self.relay_port, self.http_port = free_port(), free_port(), free_port()
        self.settings = {
            "state": str(self.state),
            "smtp": {"listen": f"127.0.0.1:{self.smtp_port}", "relay": f"127.0.0.1:{self.relay_port}"},
            "http": {"listen": f"127.0.0.1:{self.http_port}"},
            "proof": {"resolver": f"127.0.0.1:{free_port()}", "timeout": 1},  # which never answers
        }
        self.process = None
        self.configure(**settings)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def configure(self, **settings):
        self.settings = merged(self.settings, settings)
        self.config.write_text(json.dumps(self.settings))

    def start(self, prefix=(), **options):
        before = len(self.events("ready"))
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen([*prefix, FILTERD, "serve", "--config", self.config], stderr=log, **options)
        eventually(lambda: len(self.events("ready")) > before or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(60) == 0, self.log

    def kill(self):
        """kill -9 of every process."""
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def reload(self, **settings):
        """SIGHUP, and wait until each process has taken or refused the file."""
        if settings:
            self.configure(**settings)
        before = len(self.events("reloaded")), len(self.events("reload_failed"))
        self.process.send_signal(signal.SIGHUP)
        eventually(
            lambda: (
                len(self.events("reloaded")) >= before[0] + len(self.processes()) - 1
                or len(self.events("reload_failed")) > before[1]
            )
        )

    def processes(self):
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children()]

    def pids(self, role):
        """The ids of the running processes that are a "worker" or the "learner"."""
        alive = {process.pid for process in self.processes()}
        pids = [int(line.rpartition("pid=")[2]) for line in self.events("started") if f'role="{role}"' in line]
        return [pid for pid in pids if pid in alive]

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def events(self, name):
        return [line for line in self.log.splitlines() if line.partition(" ")[0] == name]

    def token(self, name="token"):
        return (self.state / name).read_text().strip()

    def request(self, method, path, body=None, token=None):
        """The status, and the body: parsed, if it is JSON."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=60)) as connection:
            connection.request(
                method, path, body, {"Authorization": f"Bearer {self.token() if token is None else token}"}
            )
            reply = connection.getresponse()
            content = reply.read()
        return reply.status, json.loads(content) if "json" in reply.getheader("Content-Type", "") else content

    def call(self, method, path, body=None):
        status, content = self.request(method, path, body)
        assert status == 200, content
        return content

    def check(self, raw):
        return self.call("POST", "/v1/check", raw)

    def report(self, label, raw=None, query=""):
        return self.call("POST", f"/v1/reports/{label}{query and '?'}{query}", raw)

    def train(self, each=30):
        """Enough for `mail.spam` to be flagged, and `mail.ham` not."""
        for seed in range(each):
            self.report("ham", mail.ham(f"train{seed}"))
            self.report("spam", mail.spam(f"train{seed}"))
        return self.settle()

    def settle(self):
        """Wait for a refit of all reports so far. Evidence moves after each report, and after this it stays."""
        with contextlib.closing(Client(self.state)) as learner:
            learner.ask(Refit())
        return self

    def labels(self):
        """The live label of each id, whether or not the daemon runs."""
        return {report["id"]: report["label"] for report in self.json("reports", "list")}

    def metric(self, name, **labels):
        """The sum of the series that have this name and these labels."""
        families = text_string_to_metric_families(self.call("GET", "/metrics").decode())
        values = [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        assert values, f"no series {name} {labels}"
        return sum(values)

    def run(self, command, *arguments, **options):
        """Run a filterd command with these settings."""
        line = [FILTERD, command, "--config", self.config, *map(str, arguments)]
        return subprocess.run(line, capture_output=True, timeout=100, **options)

    def json(self, command, *arguments, **options):
        done = self.run(command, *arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
