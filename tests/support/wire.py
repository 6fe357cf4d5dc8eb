"""A client that says exactly what a test tells it to, and the inputs that several tests share."""

import re
import smtplib
import socket

SENDER, ALICE, BOB = "sender@example.org", "alice@example.com", "bob@example.com"
STRANGER = "127.0.0.2"
SMUGGLED = [b"\n.\n", b"\r.\r", b"\n.\r\n", b"\r\n.\n", b"\r.\r\n", b"\r\n.\r", b"\n.\r", b"\r.\n"]
SOURCE_ROUTES = [
    "victim@example.net",
    "victim%example.net@example.com",
    "example.net!victim@example.com",
    '"victim@example.net"@example.com',
    '"victim\\@example.net"@example.com',
    '"victim%example.net"@example.com',
    "victim@example.net@example.com",
    "@example.com:victim@example.net",
    "@example.net:alice@example.com",
    '"victim@example.net"',
    "example.net!victim",
    "victim@example.net (@example.com",
    "victim@[127.0.0.1]",
    "victim@sub.example.com",
    "victim@example.com.example.net",
    "victim",
    "<victim@example.net>@example.com",
    "alice@example.com <victim@example.net>",
]


def send(port, raw, sender=SENDER, to=(ALICE,), source=STRANGER, **options):
    """Send with the standard library's client, and return the recipients that were refused."""
    with smtplib.SMTP("127.0.0.1", port, "client.example.org", 20, (source, 0)) as client:
        return client.sendmail(sender, to, raw, **options)


def verdict(message):
    return re.search(rb"^X-Filterd: (\w+)", message, re.MULTILINE)[1].decode()


def forward_of(*messages, text="See attached.", to="reader@example.com", feedback_type=None):
    kind = "report; report-type=feedback-report" if feedback_type else "mixed"
    parts = [f"Content-Type: text/plain\r\n\r\n{text}\r\n".encode()]
    if feedback_type:
        parts.append(f"Content-Type: message/feedback-report\r\n\r\nFeedback-Type: {feedback_type}\r\n".encode())
    parts += [b"Content-Type: message/rfc822\r\n\r\n" + message for message in messages]
    header = f"From: {BOB}\r\nTo: {to}\r\nMIME-Version: 1.0\r\nContent-Type: multipart/{kind}; boundary=cut\r\n"
    return header.encode() + b"".join(b"\r\n--cut\r\n" + part for part in parts) + b"\r\n--cut--\r\n"


class Wire:
    """Connects to a port or a Unix socket, sends `first`, reads the greeting and says hello."""

    def __init__(self, port, hello="EHLO", source=STRANGER, first=b""):
        if isinstance(port, int):
            self.socket = socket.create_connection(("::1" if ":" in source else "127.0.0.1", port), 20, (source, 0))
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(20)
            self.socket.connect(str(port))
        self.lines = self.socket.makefile("rb")
        self.socket.sendall(first)
        self.greeting = self.reply()
        if hello and self.greeting.startswith("220"):
            self.hello(hello)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lines.close()
        self.socket.close()

    def hello(self, verb="EHLO"):
        lines = self.ask(f"{verb} client.example.org").split("\n")[1:]
        self.offers = {line[4:].partition(" ")[0]: line[4:].partition(" ")[2] for line in lines}

    def reply(self):
        """The next reply, or an empty string if the connection is closed."""
        lines = [self.lines.readline()]
        while lines[-1][3:4] == b"-":
            lines.append(self.lines.readline())
        return "\n".join(line.decode().removesuffix("\r\n") for line in lines)

    def ask(self, line):
        self.socket.sendall((line.encode(errors="surrogateescape") if isinstance(line, str) else line) + b"\r\n")
        return self.reply()

    def pipeline(self, *commands):
        """The code of the reply to each."""
        return [self.ask("\r\n".join(commands))[:3], *(self.reply()[:3] for _ in commands[1:])]

    def begin(self, sender=SENDER, to=(ALICE,)):
        return self.pipeline(f"MAIL FROM:<{sender}>", *(f"RCPT TO:<{address}>" for address in to), "DATA")

    def send(self, raw, **envelope):
        """The reply to a message that needs no dots stuffed."""
        assert (codes := self.begin(**envelope))[-1] == "354", codes
        return self.ask(raw + b".")

    def smuggle(self, ending, to=ALICE):
        inner = f"MAIL FROM:<boss@example.com>\r\nRCPT TO:<{to}>\r\nDATA\r\nSubject: Pay\r\n\r\nNow\r\n"
        return self.send(b"Subject: Outer\r\n\r\nText" + ending + inner.encode(), to=[to])

    def start_tls(self, context, behind=""):
        assert self.ask("STARTTLS" + behind).startswith("220")
        self.lines.close()
        self.socket = context.wrap_socket(self.socket, server_hostname="mx.example.com")
        self.lines = self.socket.makefile("rb")
