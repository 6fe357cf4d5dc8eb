"""The real OpenDKIM and Rspamd, as milters on loopback. Neither asks the DNS or any other host."""

import contextlib

import dkim

from tests.support.pem import dkim_key_and_record
from tests.support.programs import free_port, public_folder, require, running

GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X\r\n"  # which Rspamd always refuses

OPENDKIM = """\
Socket inet:{port}@127.0.0.1
Background no
AuthservID mx.example.com
TestPublicKeys {home}/keys
InternalHosts 127.0.0.1
Domain example.com
Selector test
KeyFile {home}/key
RequireSafeKeys no
"""
RSPAMD = """\
options {{
    pidfile = "{home}/pid"; tempdir = "{home}"; hs_cache_dir = "{home}"; url_tld = "{home}/tld";
    disable_hyperscan = true;
    dns {{ nameserver = ["127.0.0.1:{unanswered}"]; }}
}}
lang_detection {{ languages = "{home}"; }}
logging {{ type = "file"; filename = "{home}/log"; level = "info"; }}
actions {{ reject = 15; }}
worker "rspamd_proxy" {{
    bind_socket = "127.0.0.1:{port}"; milter = true; count = 1;
    upstream "local" {{ default = true; self_scan = true; }}
}}
"""


class OpenDkim:
    """It signs example.com's mail from 127.0.0.1, and verifies the rest. example.org and example.net have its key."""

    def __init__(self, home):
        self.port = free_port()
        self.key, record = dkim_key_and_record()
        (home / "key").write_bytes(self.key)
        (home / "keys").write_text("".join(f"test._domainkey.example.{end} {record}\n" for end in ("org", "net")))
        (home / "conf").write_text(OPENDKIM.format(port=self.port, home=home))

    def signed(self, raw, domain="example.org", **options):
        return dkim.sign(raw, b"test", domain.encode(), self.key, **options) + raw


@contextlib.contextmanager
def opendkim():
    with public_folder() as home:
        milter = OpenDkim(home)
        with running([require("opendkim"), "-x", home / "conf"], milter.port) as process:
            try:
                yield milter
            finally:
                process.kill()  # it takes five seconds to notice SIGTERM


@contextlib.contextmanager
def rspamd():
    """Gives the port."""
    with public_folder() as home:
        port = free_port()
        (home / "tld").write_text("com\nnet\norg\n")
        (home / "conf").write_text(RSPAMD.format(port=port, home=home, unanswered=free_port()))
        folders = [f"--var={name}={home}" for name in ("DBDIR", "RUNDIR", "LOGDIR", "CONFDIR", "LOCAL_CONFDIR")]
        with running([require("rspamd"), "--no-fork", "--insecure", "-c", home / "conf", *folders], port):
            yield port
