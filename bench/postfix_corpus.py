"""A whole corpus through real Postfix and filterd, with each label reported: `python -m bench.postfix_corpus CORPUS`.

Postfix has the set-up in config/postfix and delivers each message to a Maildir and an mbox. A tap on each side of
filterd records the bytes. It fails if a message is lost or changed, or if over 0.1% of copies have another id.
"""

import argparse
import contextlib
import queue
import re
import select
import socket
import socketserver
import threading
from collections import Counter
from types import SimpleNamespace

from bench.harness import corpus, crlf
from filterd.mail.read import read
from tests.support.daemon import Daemon
from tests.support.postfix import Postfix, maildir_files, shipped
from tests.support.programs import eventually, free_port, public_folder
from tests.support.relay import unstamped
from tests.support.wire import ALICE, send, verdict

# Written again here, so that the check does not rest on the code that it checks.
INCOMING_VERDICT = re.compile(
    rb"(?im)^X-(?:Filterd|Spam(?:-(?:Flag|Status|Level|Score|Bar))?)[ \t]*:.*\n(?:[ \t].*\n)*"
)
MESSAGE = re.compile(rb"(?si)\nDATA\r\n(.*?\r\n)\.\r\n")


@contextlib.contextmanager
def tap(target):
    """Passes connections on to a port. Gives its own `port`, and a queue of the `messages` that went through."""
    messages = queue.Queue()

    def carry(near, *_):
        seen = b""
        with socket.create_connection(("127.0.0.1", target)) as far, contextlib.suppress(ConnectionError):
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 20):
                (far if source is near else near).sendall(data)
                seen += data if source is near else b""
                if found := MESSAGE.search(seen):
                    messages.put(re.sub(rb"(?m)^\.", b"", found[1]))
                    seen = seen[found.end() :]

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), carry) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(port=server.server_address[1], messages=messages)
        server.shutdown()


def is_unchanged(came, left):
    header, gap, body = crlf(came).partition(b"\r\n\r\n")
    return unstamped(left) == INCOMING_VERDICT.sub(b"", header + gap) + body


def has_scored_id(copy):
    return re.search(rb"^X-Filterd: .* id=(\w+)", copy, re.MULTILINE)[1].decode() == read(copy).id


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder in the TREC layout")
    parser.add_argument("--hook", choices=["before-queue", "after-queue"], default="before-queue")
    arguments = parser.parse_args()
    messages, tally, verdicts = corpus(arguments.corpus), Counter(), Counter()
    with contextlib.ExitStack() as stack:
        daemon, back = Daemon(stack.enter_context(public_folder())), free_port()
        inward, outward = stack.enter_context(tap(daemon.smtp_port)), stack.enter_context(tap(back))
        daemon.configure(smtp={"relay": outward.port})
        stack.enter_context(daemon)
        ports = SimpleNamespace(smtp_port=inward.port, relay_port=back)
        postfix = stack.enter_context(Postfix(master=shipped(f"postfix/{arguments.hook}.master.cf", ports)))
        for label, raw in messages:
            assert not send(postfix.port, crlf(raw), to=[ALICE, "mbox@example.com"])
            tally["unchanged by filterd"] += is_unchanged(*(end.messages.get(timeout=60) for end in (inward, outward)))
            (file,) = eventually(lambda: maildir_files(postfix.maildir()))
            copy = file.read_bytes()
            file.unlink()
            daemon.report(label, copy)
            verdicts[label, verdict(copy)] += 1
            tally["delivered to the Maildir"] += 1
            tally["Maildir copies with the id that was scored"] += has_scored_id(copy)
        eventually(lambda: not postfix.queued(), 600)
        for copy in postfix.delivered("mbox"):
            tally["delivered to the mbox"] += 1
            tally["mbox copies with the id that was scored"] += has_scored_id(copy)
    for name, count in tally.items():
        print(f"{count:6} of {len(messages)} {name}")
    for (label, given), count in sorted(verdicts.items()):
        print(f"{count:6} {label} with the verdict {given}")
    for name, count in tally.items():
        assert count >= 0.999 * len(messages) if "the id" in name else count == len(messages), name


if __name__ == "__main__":
    main()
