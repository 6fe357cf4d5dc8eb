"""Times the review page over a full history, and mail while the page is searched.

    python -m bench.review_page [--messages 200000]

The history is made up and all from the last day, which is the worst case for the overview. It takes about 5 KB of the
temporary folder for each message.
"""

import argparse
import contextlib
import html
import http.client
import random
import re
import statistics
import tempfile
import threading
import time

from msgspec.structs import replace

from filterd.config import Settings
from filterd.doors.http.review.session import Signer
from filterd.mail.read import read
from filterd.store import history, location
from filterd.values import Envelope, Result, Scored
from tests.support.daemon import Daemon
from tests.support.generate import generate

BATCH = 2000
REPEATS = 15
NO_MATCH = "/?q=nowhere"


def fill(state, size):
    state.mkdir(0o700)
    store, chance = location.open_history(Settings(state=state)), random.Random(0)
    mails = [read(generate(seed, 30_000, spam=seed % 2 == 1)) for seed in range(50)]
    now, step = time.time_ns(), 80_000 * 10**9 // size

    def scored(number):
        mail, id = chance.choice(mails), f"{chance.getrandbits(128):032x}"
        [(verdict, score)] = chance.choices([("ham", -3.0), ("unsure", 3.0), ("spam", 9.0)], [70, 2, 28])
        sender, recipient = f"bounce-{id[:12]}@mail{number % 900}.example.net", f"user{number % 500}@example.org"
        mail = replace(mail, id=id, subject=f"{mail.subject} {number}", message_id=f"<{id[::-1]}@mail.example.net>")
        envelope = Envelope("smtp", "192.0.2.1", sender, (recipient,))
        return Scored(now - (size - number) * step, envelope, mail, Result(id, verdict, 0.5, 0.0, score))

    for first in range(0, size, BATCH):
        store.record([history.encode(scored(number)) for number in range(first, min(size, first + BATCH))])
    store.database.close()


class Client:
    def __init__(self, daemon):
        signer = Signer(daemon.token().encode())
        self.headers = {
            "Cookie": f"{signer.cookie}={signer.issue('session')}",
            "Authorization": f"Bearer {daemon.token()}",
        }
        self.connection = http.client.HTTPConnection("127.0.0.1", daemon.http_port)

    def ask(self, path, body=None):
        self.connection.request("POST" if body else "GET", path, body, self.headers)
        reply = self.connection.getresponse()
        text = reply.read().decode()
        assert reply.status == 200, text
        assert body or "Log out" in text
        return text

    def milliseconds(self, path, body=None):
        started = time.perf_counter()
        self.ask(path, body)
        return 1000 * (time.perf_counter() - started)

    def first_message(self, path):
        return html.unescape(re.search(r'href="\.(/[^"]*id=[^"]*)"', self.ask(path))[1])


def cpu_milliseconds(daemon):
    return 1000 * sum(sum(process.cpu_times()[:2]) for process in daemon.processes())


def time_pages(daemon, size):
    client = Client(daemon)
    print(f"The first page after a start: {client.milliseconds('/'):.0f} ms\n")
    pages = {
        "list with overview": "/",
        "spam only": "/?verdict=spam",
        "one of the last pages": f"/?below={time.time_ns() - 79_000 * 10**9}",
        "search, many matches": "/?q=user7%40",
        "search, no match": NO_MATCH,
        "search, near misses": "/?q=example.nex",
        "search, common letters only": "/?q=eeeeeeee",
        "search of ham, no match": f"{NO_MATCH}&verdict=ham",
        "search of senders, no match": "/?q=example.org&field=sender",
        "search of subjects, no match": "/?q=example&field=subject",
        "search of Message-IDs, no match": "/?q=enowhere&field=message_id",
        "message": client.first_message("/"),
        "message from a rare search": client.first_message(f"/?q=+{size - 1}&field=subject"),
    }
    print(f"{'page, in ms':32}{'median':>8}{'worst':>8}{'CPU':>8}")
    for name, path in pages.items():
        before = cpu_milliseconds(daemon)
        times = [client.milliseconds(path) for _ in range(REPEATS)]
        cpu = (cpu_milliseconds(daemon) - before) / REPEATS
        print(f"{name:32}{statistics.median(times):8.1f}{max(times):8.1f}{cpu:8.1f}")


@contextlib.contextmanager
def asking_for(daemon, path):
    """Another client asks for this page without a pause."""
    client, done = Client(daemon), threading.Event()

    def ask():
        while path and not done.is_set():
            client.ask(path)

    thread = threading.Thread(target=ask)
    thread.start()
    yield
    done.set()
    thread.join()


def time_mail(daemon):
    client, raw = Client(daemon), generate(1000, 5_000, spam=False)
    print(f"\n{'POST /v1/check, in ms':32}{'median':>8}{'99%':>8}{'worst':>8}")
    for name, path in {"alone": "", "during searches": NO_MATCH, "during messages": client.first_message("/")}.items():
        times = []
        with asking_for(daemon, path):
            for _ in range(500):
                times.append(client.milliseconds("/v1/check", raw))
                time.sleep(0.005)
        print(f"{name:32}{statistics.median(times):8.1f}{statistics.quantiles(times, n=100)[98]:8.1f}{max(times):8.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=200_000)
    size = parser.parse_args().messages
    with tempfile.TemporaryDirectory() as home:
        daemon = Daemon(home, history={"max_messages": size})
        fill(daemon.state, size)
        with daemon:
            for seed in range(100):
                daemon.report("spam" if seed % 2 else "ham", generate(100 + seed, 5_000, spam=seed % 2 == 1))
            time_pages(daemon, size)
            time_mail(daemon)


if __name__ == "__main__":
    main()
