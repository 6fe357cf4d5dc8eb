"""The door in a thread of the test's own process, so that each test can have its own settings at no cost."""

import asyncio
import contextlib
import socket
import ssl
import threading
from types import SimpleNamespace

import msgspec
import pytest
import uvloop

from filterd.config import Settings
from filterd.doors import smtp
from filterd.model.counts import Counts
from filterd.values import Outcome, Receipt
from filterd.worker.core import Core
from tests.support.daemon import merged
from tests.support.pem import write_certificate
from tests.support.programs import free_port
from tests.support.relay import Relay
from tests.support.wire import Wire


class Proxy:
    """`relay` is behind it, `scored` is what the history would get, and `taught` what the Learner would."""

    def __init__(self, relay, settings):
        self.port, relay_port = free_port(), free_port()
        self.relay, self.scored, self.taught = Relay(relay_port, **relay), [], []
        given = merged({"smtp": {"listen": f"127.0.0.1:{self.port}", "relay": f"127.0.0.1:{relay_port}"}}, settings)
        self.core = Core(msgspec.convert(given, Settings, dec_hook=lambda kind, value: kind(value)), Counts(), self)
        self.outcomes = []
        self.core.remember = lambda item: (self.outcomes if isinstance(item, Outcome) else self.scored).append(item)

    async def ask(self, request):
        self.taught.append(request)
        return Receipt(request.id, request.label, True)

    def connect(self, hello="EHLO", **options):
        return self.stack.enter_context(Wire(self.port, hello, **options))

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.stopping = threading.Event()

        async def run():
            async with smtp.serve(self.core, listener):
                await asyncio.to_thread(self.stopping.wait)

        self.thread = threading.Thread(target=uvloop.run, args=[run()])
        self.stack = contextlib.ExitStack()
        self.stack.callback(self.thread.join)
        self.stack.callback(self.stopping.set)
        self.stack.enter_context(self.relay)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stack.close()
        budget = self.core.budget
        assert (budget.connections, budget.buffered, budget.clients) == (0, 0, {}), "something was not given back"


@pytest.fixture
def start_proxy(monkeypatch):
    monkeypatch.setattr("filterd.worker.serving.TICK", 0.02)
    with contextlib.ExitStack() as stack:
        yield lambda relay=None, **settings: stack.enter_context(Proxy(relay or {}, settings))


@pytest.fixture
def proxy(start_proxy):
    return start_proxy()


@pytest.fixture
def rise():
    """`rise(meter, *labels)` gives a function that tells how far the series has risen since."""

    def watch(meter, *labels):
        before = meter.total(*labels)
        return lambda: meter.total(*labels) - before

    return watch


@pytest.fixture
def certify(tmp_path):
    """Makes a self-signed certificate for mx.example.com, with contexts that present it and that trust it alone."""

    def make(name="made-up"):
        certificate, key = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        write_certificate(certificate, key)
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain(certificate, key)
        files = {"certificate": str(certificate), "key": str(key)}
        return SimpleNamespace(files=files, server=server, client=ssl.create_default_context(cafile=certificate))

    return make
