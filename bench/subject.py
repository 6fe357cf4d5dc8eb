"""filterd with its default settings and all doors open, and a client for each."""

import contextlib

from bench.harness import http_client, smtp_client
from tests.support import clients
from tests.support.daemon import Daemon
from tests.support.programs import free_port, public_folder


class Filterd:
    def __init__(self, stack, **settings):
        self.spamd_port, self.milter_port, self.rspamd_port = free_port(), free_port(), free_port()
        doors = {"spamd": {"listen": self.spamd_port}, "milter": {"listen": self.milter_port}}
        doors["rspamd"] = {"listen": self.rspamd_port}
        self.daemon = stack.enter_context(Daemon(stack.enter_context(public_folder()), **doors, **settings))

    @property
    def pids(self):
        return [self.daemon.process.pid]

    @contextlib.contextmanager
    def scanner(self):
        with http_client(self.daemon.http_port, self.daemon.token()) as send:
            yield lambda raw: send(("/v1/check", raw))

    @contextlib.contextmanager
    def rspamd(self):
        with http_client(self.rspamd_port) as send:
            yield lambda raw: send(("/checkv2", raw))

    @contextlib.contextmanager
    def teacher(self):
        with http_client(self.daemon.http_port, self.daemon.token()) as send:
            yield lambda pair: send((f"/v1/reports/{pair[0]}", pair[1]))

    def relay(self):
        return smtp_client(self.daemon.smtp_port)

    def spamd(self):
        return contextlib.nullcontext(lambda raw: clients.spamd(self.spamd_port, raw).score)

    @contextlib.contextmanager
    def milter(self):
        with clients.Milter(self.milter_port) as session:
            yield lambda raw: session.check(raw).fields["X-Filterd"]
