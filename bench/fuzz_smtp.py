"""Fuzz the proxy's parsers with atheris: `python -m bench.fuzz_smtp path|data|client [-max_total_time=60]`.

Other arguments go to libFuzzer. An input that breaks a property is saved as crash-* in the current folder.
"""

import re
import sys

import atheris

with atheris.instrument_imports(include=["filterd.doors.smtp"]):
    from filterd.doors.smtp import client
    from tests.support.smtp_properties import check_data, check_path

# The fuzzer cannot see inside a regular expression or bytes.find, so some bytes stand for whole words.
PATH_WORDS = [b"<", b">", b'"', b"\\", b"@", b"@example.com", b" SIZE=", b" ORCPT=", b" AUTH=", b" ", "²".encode()]
DATA_WORDS = [b"\r", b"\n", b"\r\n", b".", b"\r\n."]
CLIENT_WORDS = [b" ADDR=", b" PORT=", b" HELO=", b"IPV6:", b"::", b"ffff:", b"192.0.2.1", b"1", b"%"]


def spelled(given, words):
    return b"".join(words[byte % len(words)] if 128 <= byte < 240 else bytes([byte]) for byte in given)


def path(given):
    for start in (b"", b"TO:", b"TO:<", b"FROM:<"):
        check_path(start + spelled(given, PATH_WORDS))


def data(given):
    check_data(spelled(given[6:], DATA_WORDS), given[:6])


def attributes(given):
    text = spelled(given, CLIENT_WORDS).decode(errors="surrogateescape")
    if parsed := client.parse_attributes(text, client.XFORWARD):
        peer = client.peer_of(parsed)
        for line in client.commands("XFORWARD", parsed, " ".join(client.XFORWARD)):
            assert re.fullmatch(r"[ -~]{1,510}", line)
        assert client.proxy_header("proxy_v1", peer, ("127.0.0.1", 25)).count(b"\n") == 1
        assert client.proxy_header("proxy_v2", peer, ("::1", 25))
        assert client.received(peer[0], client.clean_name(text), "mx.example.com", "ESMTP").count(b"\n") == 3


if __name__ == "__main__":
    target = {"path": path, "data": data, "client": attributes}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, atheris.instrument_func(target))
    atheris.Fuzz()
