"""The shipped unit: as systemd-analyze rates it, and as a real systemd runs it."""

import json
import os
import re
import socket
import subprocess

import pytest

from filterd.config.load import load
from filterd.daemon.supervisor import STOP_TIMEOUT
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dns import key_and_record, sign
from tests.support.pem import certificate_and_key
from tests.support.programs import eventually, require
from tests.support.systemd import REPOSITORY, booted

UNIT = REPOSITORY / "systemd/filterd.service"
FILTERD, PYTHON = "/opt/filterd/bin/filterd", "/opt/filterd/bin/python"
# The system has a network of its own, with nothing in it but loopback.
SETTINGS = """
workers: 2
smtp:
  listen: 0.0.0.0:25
  relay: localhost:10026
  local_domains: [example.com]
  forward: xforward
  tls: {certificate: /etc/filterd/tls/fullchain.pem, key: "${CREDENTIALS_DIRECTORY}/key"}
milter: {listen: /var/spool/postfix/filterd/milter}
spamd: {listen: /run/filterd/spamd}
lists: {allow: {senders: [ann@example.org]}, block: {domains: [example.org]}}
feedback: {spool: /var/spool/filterd, token_file: /etc/filterd/report-token}
"""
SEND = """
import smtplib, sys
with smtplib.SMTP("127.0.0.1", 25, "client.example.org") as client:
    client.starttls()
    client.sendmail("sender@example.org", ["reader@example.com"], sys.stdin.buffer.read())
"""
PING = """
import socket
socket.socket(socket.AF_UNIX).connect("/var/spool/postfix/filterd/milter")
spamd = socket.socket(socket.AF_UNIX)
spamd.connect("/run/filterd/spamd")
spamd.sendall(b"PING SPAMC/1.5\\r\\n\\r\\n")
print(spamd.recv(100).decode())
"""


def test_the_exposure_is_under_2():
    line = [require("systemd-analyze", "systemd"), "security", "--offline=true", UNIT]
    rating = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"Overall exposure level for filterd.service: (\S+)", rating)[1]) < 2


def test_systemd_waits_longer_than_the_supervisor_does():
    assert int(re.search(r"TimeoutStopSec=(\d+)\n", UNIT.read_text())[1]) > 2 * STOP_TIMEOUT


def test_the_daemon_says_ready_then_watchdog_then_stopping(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")  # an abstract name of the kernel's choice
        manager.settimeout(20)
        daemon = Daemon(tmp_path).start(env=os.environ | {"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()})
        try:
            assert [manager.recv(100) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
        finally:
            daemon.stop()
        assert next(state for state in iter(lambda: manager.recv(100), None) if state != b"WATCHDOG=1") == b"STOPPING=1"


@pytest.fixture(scope="module")
def installed():
    with booted() as system:
        certificate, key = certificate_and_key()
        system.write("/etc/filterd/filterd.yaml", SETTINGS)
        system.write("/etc/filterd/tls/fullchain.pem", certificate)
        system.write("/etc/filterd/key.pem", key, 0o600)
        system.write(
            "/etc/systemd/system/filterd.service.d/key.conf", "[Service]\nLoadCredential=key:/etc/filterd/key.pem"
        )
        relay = f"ExecStart={PYTHON} -um aiosmtpd -n -l 127.0.0.1:10026\nStandardOutput=append:/var/log/relay"
        system.write("/etc/systemd/system/relay.service", f"[Service]\n{relay}")
        system.run("install", "-d", "-o", "filterd", "-g", "filterd", "/var/spool/postfix/filterd")
        system.run("systemctl", "start", "relay", "filterd")
        system.run("install", "-m", "640", "-g", "reader", "/var/lib/filterd/report-token", "/etc/filterd")
        eventually(lambda: ":272A 00000000:0000 0A" in system.run("cat", "/proc/net/tcp"))  # 10026 is listening
        yield system


@pytest.fixture
def system(installed):
    installed.run("systemctl", "start", "filterd")
    return installed


def show(system, name):
    return system.run("systemctl", "show", "--value", f"--property={name}", "filterd")


def doctor(system, **options):
    findings = json.loads(system.attempt(FILTERD, "doctor", "--json", **options).stdout)["findings"]
    return "\n".join("{level} {check}: {text}".format(**each) for each in findings)


def test_systemd_understands_every_line_of_the_unit(system):
    done = system.attempt(
        "env", "SYSTEMD_UNIT_PATH=/etc/systemd/system", "systemd-analyze", "verify", "filterd.service"
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


def test_the_shipped_files_agree_on_the_spool_and_the_group(system):
    daemon, dovecot = (load(REPOSITORY / "config" / name) for name in ("filterd.yaml", "dovecot/report.yaml"))
    assert (dovecot.feedback.spool, dovecot.http) == (daemon.feedback.spool, daemon.http)
    assert system.run("stat", "-c", "%a %U %G", daemon.feedback.spool) == "3777 filterd filterd"
    assert system.run("getent", "group", "filterd-reporters")


def test_mail_flows_on_port_25_and_the_sockets_answer(system):
    system.run(PYTHON, "-c", SEND, input=mail.ham(subject="In the sandbox"), user="reader")
    assert re.search(r"(?s)X-Filterd: .*with ESMTPS.*In the sandbox", system.path("/var/log/relay").read_text())
    assert "PONG" in system.run(PYTHON, "-c", PING, user="reader")
    assert not re.search(r"(?m)^(fault|warning|died|\w+_failed) ", system.path("/var/log/filterd").read_text())


def test_a_sender_is_proven_through_the_systems_resolver(system):
    system.write("/etc/resolv.conf", "nameserver 127.0.0.53\n")
    conf = f"no-resolv\nuser=reader\ntxt-record=test._domainkey.example.org,{key_and_record()[1]}\n"
    system.write("/etc/dnsmasq.conf", conf)
    system.run(require("dnsmasq", "dnsmasq-base"), "--pid-file=")
    system.run(PYTHON, "-c", SEND, input=sign(mail.ham(sender="ann@example.org")), user="reader")
    assert "score=-100.0" in system.path("/var/log/relay").read_text()


def test_the_kernel_holds_the_daemon_to_the_restrictions(system):
    pid = show(system, "MainPID")
    status = dict(re.findall(r"(\w+):\s+(\S+)", system.run("cat", f"/proc/{pid}/status")))
    assert status["Uid"] == system.run("id", "-u", "filterd") != "0"
    assert int(status["CapEff"], 16) == int(status["CapBnd"], 16) == 1 << 10  # CAP_NET_BIND_SERVICE
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    mounts = {
        fields[4]: fields[5][:2] for fields in map(str.split, system.run("cat", f"/proc/{pid}/mountinfo").splitlines())
    }
    assert (mounts["/"], mounts["/var/lib/filterd"]) == ("ro", "rw")
    assert system.run("stat", "-c", "%a %U", "/var/lib/filterd") == "700 filterd"


def test_the_sandbox_leaves_cpu_and_memory_readable(system):
    fetch = "import urllib.request as web; print(web.urlopen('http://127.0.0.1:11380/metrics').read().decode())"
    values = re.findall(r"(?m)^process_\w+ (\S+)", system.run(PYTHON, "-c", fetch))
    assert len(values) == 2 and all(map(float, values))


def test_a_reload_takes_up_a_renewed_certificate(system):
    renewed, _ = certificate_and_key(key=system.run("cat", "/etc/filterd/key.pem"))
    system.write("/etc/filterd/tls/fullchain.pem", renewed)
    assert "does not serve this certificate" in doctor(system)
    system.run("systemctl", "reload", "filterd")
    eventually(lambda: len(re.findall(r"(?m)^reloaded", system.log)) == 3)
    assert "problem" not in doctor(system)


def test_the_doctor_looks_with_the_daemons_rights(system):
    system.path("/etc/filterd/tls").chmod(0o700)
    system.write("/var/lib/filterd/made-by-root", "")
    found = doctor(system)
    system.path("/etc/filterd/tls").chmod(0o755)
    system.path("/var/lib/filterd/made-by-root").unlink()
    assert re.search("problem certificate: .*Permission denied", found)
    assert "problem state: the folder's owner does not own made-by-root" in found
    assert "problem state: no access" in doctor(system, user="reader")


def test_while_it_is_stopped_commands_work_and_a_users_report_waits_for_it(system):
    def reports(**options):
        return json.loads(system.run(FILTERD, "status", "--json", **options))["reports"]

    system.run(FILTERD, "report", "ham", input=mail.ham())
    system.run("systemctl", "stop", "filterd")
    assert (show(system, "Result"), show(system, "ExecMainStatus")) == ("success", "0")
    assert system.path("/var/lib/filterd/snapshot").exists()
    system.run(FILTERD, "report", "spam", "--reporter", "reader", input=mail.spam(), user="reader")
    found = doctor(system)
    assert "problem" not in found and "exists only while the service runs" in found
    assert reports(user="filterd") == {"ham": 1, "spam": 0}
    system.run("systemctl", "start", "filterd")
    eventually(lambda: not any(system.path("/var/spool/filterd").iterdir()))
    assert reports() == {"ham": 1, "spam": 1}


def test_the_watchdog_replaces_a_daemon_that_has_frozen(system):
    assert show(system, "WatchdogUSec") == "30s"
    hurry = "[Service]\nWatchdogSec=3\nTimeoutAbortSec=100ms\nRestartSec=0"
    system.write("/etc/systemd/system/filterd.service.d/hurry.conf", hurry)
    system.run("systemctl", "daemon-reload")
    system.run("systemctl", "restart", "filterd")
    started = show(system, "WatchdogTimestampMonotonic")
    eventually(lambda: show(system, "WatchdogTimestampMonotonic") != started)
    assert show(system, "NRestarts") == "0"
    system.run("kill", "-STOP", show(system, "MainPID"))
    eventually(lambda: show(system, "NRestarts") != "0" and show(system, "ActiveState") == "active")
