"""What must hold of the parsers for any input. The property tests and bench/fuzz_smtp.py both use these."""

import itertools
import re

from filterd.doors.smtp import data, path


def expected_message(wire):
    """RFC 5321 4.5.2, a line at a time: the message with CRLF line ends, and what follows it."""
    lines = wire.split(b"\r\n")
    end = lines.index(b".")
    message = b"".join(re.sub(rb"[\r\n]", b"\r\n", line.removeprefix(b".")) + b"\r\n" for line in lines[:end])
    return message, b"\r\n".join(lines[end + 1 :])


def cut(whole, places):
    bounds = [0, *sorted(place % (len(whole) + 1) for place in places), len(whole)]
    return [whole[start:end] for start, end in itertools.pairwise(bounds)]


def check_data(text, places):
    wire = text + data.END
    reader, chunks, message = data.DataReader(), iter(cut(wire, places)), b""
    while reader.rest is None:
        message += reader.feed(next(chunks))
    assert (message, reader.rest + b"".join(chunks)) == expected_message(wire)
    sent = b"".join(block for block, _ in data.blocks(cut(message, places)))
    assert expected_message(sent) == (message, b"")
    assert not re.search(rb"\r(?!\n)|(?<!\r)\n", sent)


def check_path(argument):
    for keyword in ("FROM", "TO"):
        try:
            parsed = path.parse(keyword, argument.decode(errors="surrogateescape"))
        except path.BadCommand:
            continue
        line = parsed.line(keyword).encode(errors="surrogateescape")
        assert not re.search(rb"[\0\r\n]", line)
        assert path.parse(keyword, line.decode(errors="surrogateescape")) == parsed
        assert parsed.text.encode(errors="surrogateescape") in argument
        assert parsed.size >= 0
        parsed.address.encode()
        if parsed.is_within(["example.com"]):
            assert re.fullmatch(r"(?i)[^@%!]*@example\.com|postmaster", parsed.text, re.ASCII)
