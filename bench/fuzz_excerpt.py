"""Fuzz the reading of mail with atheris, which the extra `fuzz` installs.

Usage: python -m bench.fuzz_excerpt [FOLDER_OF_MESSAGES] -runs=30000 -max_len=4000 -timeout=5

libFuzzer adds the inputs that it finds to the folder, so give it a copy. Under atheris the process grows by about
30 KB an input, which it does not do otherwise. To fuzz for longer, run it again on the same folder.
"""

import sys

import atheris

with atheris.instrument_imports(include=["filterd"]):
    from tests.support.mail_properties import PIECES, check


def check_input(data: bytes) -> None:
    """An input is its own bytes, except that a byte from 128 on stands for one of the pieces."""
    raw = b"".join(PIECES[byte % len(PIECES)] if byte >= 128 else bytes([byte]) for byte in data)
    check(raw)
    check(b"Content-Type: text/html\r\n\r\n" + raw)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
