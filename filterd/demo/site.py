"""The real daemon before the small mail server, on loopback. All that they write is in one temporary folder."""

import contextlib
import shlex
import shutil
import smtplib
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from email import message_from_bytes
from email.utils import parseaddr
from pathlib import Path

import yaml

import filterd
from filterd.config import Settings
from filterd.demo.samples import RECIPIENT
from filterd.demo.server import MaildirHandler, MailServer
from filterd.errors import FilterdError

HOST = "127.0.0.1"
FILTERD = [sys.executable, "-m", "filterd"]
PACKAGES = Path(filterd.__file__).parent.parent  # `-m` looks in the working folder first, and must find this filterd


class Site:
    def __init__(self, folder: Path) -> None:
        self.folder, self.state = folder, folder / "state"
        self.config, self.log = folder / "filterd.yaml", folder / "log"
        self.maildir = MaildirHandler(folder / "Maildir")
        self.smtp_port, self.relay_port, self.http_port = _ports()
        self._daemon: subprocess.Popen[bytes] | None = None

    def start(self, settings: Mapping[str, object]) -> None:
        own = {
            "state": str(self.state),
            "smtp": {"listen": f"{HOST}:{self.smtp_port}", "relay": f"{HOST}:{self.relay_port}"},
            "http": {"listen": f"{HOST}:{self.http_port}"},
        }
        self.config.write_text(yaml.safe_dump({**settings, **own}, sort_keys=False))
        with self.log.open("wb") as log:
            command = [*FILTERD, "serve", "--config", str(self.config)]
            self._daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=PACKAGES)
        while b"\nready " not in b"\n" + self.log.read_bytes():
            self.check_daemon()
            time.sleep(0.05)

    def check_daemon(self) -> None:
        if self._daemon and self._daemon.poll() is not None:
            raise FilterdError(f"the demo's daemon has stopped. Its last words: {_last_line(self.log.read_bytes())}")

    def stop(self) -> None:
        if self._daemon:
            self._daemon.terminate()
            self._daemon.wait()  # it kills whatever of its own does not stop in time

    def send(self, message: bytes) -> None:
        """Send through filterd, as a client on the Internet would. Raises smtplib's errors."""
        sender = parseaddr(message_from_bytes(message)["From"])[1]
        with smtplib.SMTP(HOST, self.smtp_port, "client.example.com", timeout=60) as client:
            client.sendmail(sender, [RECIPIENT], message.replace(b"\n", b"\r\n"))

    def run(self, *arguments: str | Path) -> None:
        command = [*FILTERD, *map(str, arguments), "--config", str(self.config)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=PACKAGES)
        if done.returncode:
            raise FilterdError(f"the demo's `filterd {arguments[0]}` has failed: {_last_line(done.stderr)}")

    def command(self, *arguments: str | Path) -> str:
        """What to type, in any shell and folder, to run a filterd command on this site."""
        script = Path(sys.argv[0]).absolute()
        program = [str(script)] if script.name == "filterd" else FILTERD
        if shutil.which("filterd") == str(script) and sys.prefix == sys.base_prefix:
            program = ["filterd"]  # a virtual environment would not be active in another terminal
        return shlex.join([*program, *map(str, arguments), "--config", str(self.config)])


@contextlib.contextmanager
def running(settings: Mapping[str, object]) -> Iterator[Site]:
    """Afterwards no process and no file is left."""
    with tempfile.TemporaryDirectory(prefix="filterd-demo-") as folder, contextlib.ExitStack() as stack:
        site = Site(Path(folder))
        server = MailServer(site.maildir, HOST, site.relay_port, server_hostname="mail.example.org")
        server.start()
        stack.callback(server.stop)
        stack.callback(site.stop)
        site.start(settings)
        yield site


def _ports() -> list[int]:
    """All the usual ports, or none of them: one that is taken may be a real filterd's, which needs the others."""
    usual = Settings()
    try:
        return _probe(usual.smtp.listen.port, usual.smtp.relay.port, usual.http.listen.port)
    except OSError:
        return _probe(0, 0, 0)


def _probe(*ports: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, port))).getsockname()[1] for port in ports]


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("filterd: ")
