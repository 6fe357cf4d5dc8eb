import contextlib
import http.cookiejar
import json
import os
import re
import signal
import smtplib
import socket
import subprocess
import urllib.request
from pathlib import Path

import psutil
import pytest

from tests.support import mail
from tests.support.daemon import FILTERD

VERDICT = re.compile(r"(?m)^ +(ham|unsure|spam|refused) ")


class Demo:
    """`filterd demo`, read through a pipe up to where it waits."""

    def __init__(self, process):
        self.process, self.output = process, ""
        while "Ctrl-C" not in self.output:
            line = process.stdout.readline()
            assert line, self.output
            self.output += line
        self.folder = Path(re.search(r"made-up mail, in (.*)", self.output)[1])
        self.smtp_port = int(re.search(r"filterd \(127.0.0.1:(\d+)\)", self.output)[1])
        self.children = psutil.Process(process.pid).children(recursive=True)

    def verdicts(self, step):
        return VERDICT.findall(self.output.partition(f"\n{step}. ")[2].partition("\n\n")[0])

    def has_left_nothing(self):
        self.process.wait(60)
        _, alive = psutil.wait_procs(self.children, 10)
        return self.children and not alive and not any(self.folder.parent.iterdir())


@contextlib.contextmanager
def demo_in(home, *arguments, **variables):
    (scratch := home / "a folder's name").mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with subprocess.Popen(
        [FILTERD, "demo", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=home,
        env=environment | {"TMPDIR": str(scratch)} | variables,
        start_new_session=True,
    ) as process:
        try:
            yield Demo(process)
        finally:
            process.terminate()


def test_the_demo_catches_a_campaign_after_one_report_and_all_that_it_suggests_works(tmp_path):
    with demo_in(tmp_path, FILTERD_CONFIG="/no/such/file") as demo:
        assert demo.verdicts(1) == ["ham", "spam", "ham", "ham", "spam"]
        assert demo.verdicts(2) in (["ham"], ["unsure"])
        assert demo.verdicts(4) == ["spam", "ham", "ham"]
        delivered = [file.read_text() for file in (demo.folder / "Maildir/new").iterdir()]
        assert (len(delivered), sum("X-Spam-Flag: YES" in text for text in delivered)) == (9, 3)

        link = re.search(r"http://\S+ticket=\S+", demo.output)[0]
        cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
        with urllib.request.build_opener(cookies, urllib.request.ProxyHandler({})).open(link) as page:
            assert b"Your parcel is waiting" in page.read()
        assert (demo.folder / "state/token").read_text().strip() not in demo.output

        commands = re.findall(r"(?m)^  # .*\n(.*)", demo.output)
        printed = [
            subprocess.check_output(command, shell=True, cwd="/", env={"PATH": os.defpath}) for command in commands
        ]
        assert printed[0].startswith(b"spam")
        assert {b"ham", b"unsure"} & set(printed[-2].split())  # `check`, once the report has been taken back

        with smtplib.SMTP("127.0.0.1", demo.smtp_port) as client:
            with pytest.raises(smtplib.SMTPRecipientsRefused, match="450"):
                client.sendmail("sender@example.org", "root@localhost", mail.ham())
            client.sendmail("sender@example.org", "office@example.org", mail.message("x" * 5000, "Mine \x1b[2J"))
        os.killpg(demo.process.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
        rest = demo.process.stdout.read()
        assert "Traceback" not in rest
        assert "\x1b" not in rest
        assert demo.has_left_nothing()
        assert demo.process.returncode == 0


def test_beside_a_live_set_up_the_demo_borrows_its_thresholds_and_touches_nothing(tmp_path):
    live = tmp_path / "live.yaml"
    thresholds = {"spam": 1, "unsure": 0, "reject": 1}
    live.write_text(json.dumps({"state": str(tmp_path / "live"), "action": "reject", "thresholds": thresholds}))
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # taken already, which serves as well
            stack.enter_context(socket.create_server(("127.0.0.1", 11380)))
        demo = stack.enter_context(demo_in(tmp_path, "--config", live))
        assert demo.smtp_port != 10025
        assert demo.verdicts(1).count("refused") == 2
        demo.process.terminate()
        assert demo.has_left_nothing()
        assert demo.process.returncode == 0
    assert not (tmp_path / "live").exists()


def test_when_the_daemon_stops_the_demo_says_so_and_cleans_up(tmp_path):
    with demo_in(tmp_path) as demo:
        demo.children[0].terminate()
        assert "daemon has stopped" in demo.process.stdout.read()
        assert demo.has_left_nothing()
        assert demo.process.returncode == 1


def test_wrong_settings_get_one_line(tmp_path):
    (tmp_path / "wrong.yaml").write_text("treshold: 1")
    done = subprocess.run([FILTERD, "demo", "--config", "wrong.yaml"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "filterd: wrong.yaml: unknown setting `treshold`\n")
