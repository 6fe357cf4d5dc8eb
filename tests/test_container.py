"""The files of config/container that can run outside a container."""

import os
import subprocess
from pathlib import Path

from filterd.config.load import load
from tests.support import mail
from tests.support.postfix import shipped
from tests.support.programs import eventually, require


def test_the_images_settings_load():
    settings = load(Path(__file__).parents[1] / "config/container/filterd.yaml")
    assert set(settings.addresses) == {"http", "milter", "rspamd"}


def test_reports_by_curl_wait_out_a_restart_in_their_order(start_daemon, tmp_path):
    require("curl")
    daemon, script, queue = start_daemon(), tmp_path / "filterd-report", tmp_path / "filterd-reports"
    text = shipped("container/filterd-report").replace("filterd:11380", f"127.0.0.1:{daemon.http_port}")
    script.write_text(text.replace("/etc/dovecot/filterd", str(daemon.state)))
    script.chmod(0o755)

    def report(label, raw):
        environment = {"HOME": str(tmp_path), "PATH": os.defpath}
        return subprocess.run([script, label, "a&b=c@example.com"], input=raw, env=environment, capture_output=True)

    ids = [daemon.check(mail.spam(seed))["id"] for seed in range(2)]
    daemon.stop()
    for label, raw in ("spam", mail.spam(0)), ("spam", b""), ("ham", mail.spam(0)), ("spam", mail.spam(1)):
        assert report(label, raw).returncode == 0
    daemon.start()
    eventually(lambda: not list(queue.glob("*am")))
    reports = daemon.json("reports", "list", "--reporter", "a&b=c@example.com")
    assert {each["id"]: each["label"] for each in reports} == {ids[0]: "ham", ids[1]: "spam"}
    assert b"got HTTP status 400" in report("spam", mail.spam(1)).stderr
    eventually(lambda: not list(queue.glob("*am")))
