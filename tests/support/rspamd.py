"""The real Rspamd, with its stock scores and its Bayes on Redis, and the real rspamc. Neither asks any other host."""

import contextlib
import shutil
import subprocess

from tests.support.programs import eventually, free_port, listening, public_folder, require, running


def rspamc(port, *arguments, raw=b""):
    command = [require("rspamc", "rspamd"), "-h", f"127.0.0.1:{port}", *arguments]
    return subprocess.run(command, input=raw, capture_output=True, timeout=60)


class Rspamd:
    """`files` go in its copy of /etc/rspamd. Its name server is a closed port.

    Its modules are off, but for `plugins`. With `has_rules` it has its stock rules, which need no network.
    """

    def __init__(self, files, plugins=(), has_rules=False):
        self.files, self.plugins, self.has_rules = files, plugins, has_rules
        self.scan_port, self.learn_port, self.milter_port = free_port(), free_port(), free_port()

    def __enter__(self):
        rspamd, redis_port = require("rspamd"), free_port()
        with contextlib.ExitStack() as stack:
            self.home = home = stack.enter_context(public_folder())
            etc = shutil.copytree("/etc/rspamd", home / "etc")
            for folder in (etc / "modules.d", home / "plugins"):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            for name in self.plugins:
                shutil.copy(f"/etc/rspamd/modules.d/{name}.conf", etc / "modules.d")
                shutil.copy(f"/usr/share/rspamd/plugins/{name}.lua", home / "plugins")
            (home / "rspamd.lua").write_text("")
            if self.has_rules:
                shutil.copytree("/usr/share/rspamd/rules", home, dirs_exist_ok=True)
            (home / "tld").write_text("com\nnet\norg\n")
            files = {
                "modules.d/none.conf": "",
                "override.d/options.inc": (
                    f'filters = "{"regexp" * self.has_rules}"; disable_hyperscan = true; url_tld = "{home}/tld";'
                    f'dns {{ nameserver = ["127.0.0.1:{free_port()}"]; }}'
                ),
                "override.d/worker-normal.inc": f'count = 1; bind_socket = "127.0.0.1:{self.scan_port}";',
                "override.d/worker-controller.inc": f'bind_socket = "127.0.0.1:{self.learn_port}";',
                "override.d/worker-proxy.inc": (
                    f'bind_socket = "127.0.0.1:{self.milter_port}"; upstream "local" {{ self_scan = true; }}'
                ),
                "local.d/classifier-bayes.conf": f'servers = "127.0.0.1:{redis_port}"; min_learns = 1;',
            }
            for name, text in [*files.items(), *self.files.items()]:
                (etc / name).parent.mkdir(exist_ok=True)
                with (etc / name).open("a") as file:
                    file.write(f"{text}\n")
            places = dict.fromkeys(("DBDIR", "RUNDIR", "LOGDIR", "RULESDIR"), home)
            places |= {"CONFDIR": etc, "LOCAL_CONFDIR": etc, "PLUGINSDIR": home / "plugins"}
            commands = {
                redis_port: [require("redis-server"), "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""],
                self.scan_port: [rspamd, "--no-fork", "--insecure", "--config", etc / "rspamd.conf"]
                + [f"--var={name}={place}" for name, place in places.items()],
            }
            for port, command in commands.items():
                stack.enter_context(running(command, port, cwd=home, stdout=subprocess.DEVNULL))
            eventually(lambda: listening(self.learn_port) and listening(self.milter_port))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def log(self):
        return (self.home / "rspamd.log").read_text(errors="replace")
