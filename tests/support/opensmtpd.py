"""The real OpenSMTPD with filter-rspamd. It passes all mail to a relay on loopback.

Its folders and users are built into the program, so it runs in a mount namespace that has them.
"""

import contextlib
from pathlib import Path

from tests.support.programs import free_port, lacking, public_folder, require, running

ROOT = Path("/opt/opensmtpd")  # it cannot be installed beside Postfix, so .ci/run unpacks it

CONFIG = """\
filter rspamd proc-exec "{root}/usr/libexec/opensmtpd/filter-rspamd -url http://127.0.0.1:{scanner}"
listen on 127.0.0.1 port {port} hostname mx.example.com filter rspamd
action onward relay host smtp://127.0.0.1:{relay}
match from any for domain example.com action onward
"""
START = """\
for name in passwd group resolv.conf; do mount --bind $name /etc/$name; done
for folder in /run /var/lib /var/spool; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mkdir -p /var/lib/opensmtpd/empty
exec "$0" -d -f "$PWD/conf"
"""
USERS = {"opensmtpd": 60025, "opensmtpq": 60026}


@contextlib.contextmanager
def opensmtpd(scanner, relay):
    """Takes the ports of filterd and of the relay, and gives its own."""
    if not (smtpd := ROOT / "usr/sbin/smtpd").exists():
        lacking(f"needs Debian's opensmtpd and opensmtpd-filter-rspamd, unpacked in {ROOT}")
    port = free_port()
    files = {
        "conf": CONFIG.format(root=ROOT, port=port, scanner=scanner, relay=relay),
        "passwd": "root:x:0:0::/:\n" + "".join(f"{name}:x:{id}:{id}::/:\n" for name, id in USERS.items()),
        "group": "root:x:0:\n" + "".join(f"{name}:x:{id}:\n" for name, id in USERS.items()),
        "resolv.conf": "nameserver 127.0.0.1\n",
    }
    with public_folder() as home:
        for name, text in files.items():
            (home / name).write_text(text)
        with running(
            [require("unshare", "util-linux", root=True), "--mount", "sh", "-ec", START, smtpd], port, cwd=home
        ):
            yield port
