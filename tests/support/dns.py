"""A real DNS server on loopback, which asks no other, and mail signed with a key that it publishes."""

import contextlib
import functools

import dkim

from tests.support.pem import dkim_key_and_record
from tests.support.programs import free_port, public_folder, release_udp, require, running

key_and_record = functools.cache(dkim_key_and_record)
SIGNERS = ("example.com", "example.net", "example.org")


def sign(raw, domain="example.org", selector="test", key=None, **options):
    """The message with a signature, which `name_server` can verify for each of SIGNERS."""
    return dkim.sign(raw, selector.encode(), domain.encode(), key or key_and_record()[0], **options) + raw


class NameServer:
    def __init__(self, home):
        self.port, self._log = free_port(), home / "log"
        self.address = f"127.0.0.1:{self.port}"  # for `proof.resolver`

    @property
    def queries(self):
        """The names asked for so far."""
        return [
            line.partition("query[")[2].split()[1] for line in self._log.read_text().splitlines() if "query[" in line
        ]


@contextlib.contextmanager
def name_server(texts=None, lines=()):
    """`texts` are TXT records by name, and `lines` more for dnsmasq.conf. It refuses names under .invalid."""
    texts = {f"test._domainkey.{domain}": key_and_record()[1] for domain in SIGNERS} | (texts or {})
    with public_folder() as home:
        server = NameServer(home)
        conf = [f"port={server.port}", "listen-address=127.0.0.1", "bind-interfaces", "no-resolv", "no-hosts"]
        conf += ["local=/com/net/org/uk/io/example/arpa/", "local-ttl=300", "log-queries", f"log-facility={home}/log"]
        for name, text in texts.items():
            conf.append(f"txt-record={name}," + ",".join(f'"{text[at : at + 250]}"' for at in range(0, len(text), 250)))
        (home / "conf").write_text("\n".join([*conf, *lines, ""]))
        release_udp(server.port)
        command = [
            require("dnsmasq", "dnsmasq-base"),
            "--keep-in-foreground",
            "--pid-file=",
            f"--conf-file={home}/conf",
        ]
        with running(command, server.port):
            yield server
