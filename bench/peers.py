"""Debian's Rspamd and Bogofilter, each in its cheapest set-up that still learns."""

import contextlib
import json
import shutil
import subprocess
import time

from bench.harness import cpu_time, http_client
from tests.support.programs import eventually, free_port, listening, public_folder, require, running


class Rspamd:
    """One worker and the Bayes classifier on Redis, with every rule, module and DNS list off."""

    def __init__(self, stack):
        home = stack.enter_context(public_folder())
        redis_port, self.scan_port, self.learn_port = free_port(), free_port(), free_port()
        settings = shutil.copytree("/etc/rspamd", home / "etc")
        files = {
            f"modules.d/{path.name}": f"{path.stem} {{ enabled = false; }}"
            for path in (settings / "modules.d").iterdir()
        }
        files |= {
            "no-rules.lua": "",
            "common.conf": (settings / "common.conf")
            .read_text()
            .replace("$RULESDIR/rspamd.lua", "$CONFDIR/no-rules.lua"),
            "override.d/options.inc": 'filters = ""; dns { nameserver = ["127.0.0.1"]; }',
            "override.d/logging.inc": 'level = "error";',
            "override.d/worker-normal.inc": f'count = 1; bind_socket = "127.0.0.1:{self.scan_port}";',
            "override.d/worker-controller.inc": f'bind_socket = "127.0.0.1:{self.learn_port}";',
            "override.d/worker-proxy.inc": "enabled = false;",
            "override.d/classifier-bayes.conf": (
                f'servers = "127.0.0.1:{redis_port}"; min_learns = 1;'
                'learn_condition = "return function() return true end";'  # or it skips what it already gets right
            ),
        }
        for name, text in files.items():
            (settings / name).write_text(f"{text}\n")
        places = {"CONFDIR": settings, "LOCAL_CONFDIR": settings, "DBDIR": home, "RUNDIR": home, "LOGDIR": home}
        commands = {
            redis_port: [require("redis-server"), "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""],
            self.scan_port: [require("rspamd"), "--no-fork", "--insecure", "--config", settings / "rspamd.conf"]
            + [f"--var={name}={place}" for name, place in places.items()],
        }
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": home}
        self.pids = [stack.enter_context(running(command, port, **quiet)).pid for port, command in commands.items()]
        eventually(lambda: listening(self.learn_port))
        eventually(self._is_idle, 100)  # it compiles patterns after its ports have opened, which must not count

    def _is_idle(self):
        before = cpu_time(self.pids)
        time.sleep(2)
        return cpu_time(self.pids) - before < 0.02

    def scanner(self):
        return self._client(self.scan_port, lambda raw: ("/checkv2", raw))

    def teacher(self):
        return self._client(self.learn_port, lambda pair: (f"/learn{pair[0]}", pair[1]), strict=False)

    @contextlib.contextmanager
    def _client(self, port, request, strict=True):
        with http_client(port, strict=strict) as send:
            yield lambda item: send(request(item))

    def symbols(self, raw):
        with self.scanner() as scan:
            return set(json.loads(scan(raw).decode("latin-1"), strict=False)["symbols"])


class Bogofilter:
    def __init__(self, stack):
        self.command = [require("bogofilter"), "--no-config-file", "-d", stack.enter_context(public_folder())]

    def learn(self, label, paths):
        self._bulk("-s" if label == "spam" else "-n", paths)

    def check(self, paths):
        assert len(self._bulk("-T", paths).splitlines()) >= len(paths)

    def _bulk(self, option, paths):
        names = "".join(f"{path}\n" for path in paths).encode()
        return subprocess.run([*self.command, "-b", option], input=names, capture_output=True).stdout
