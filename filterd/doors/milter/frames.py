"""The milter protocol's bytes. A frame is a 32-bit length, a command letter and a payload. Nothing here does I/O.

The protocol has no RFC. Its definition is Sendmail's include/libmilter/mfdef.h, and Postfix's src/milter/milter8.c.
"""

import struct

from filterd.worker.connection import Malformed

ABORT, BODY, CONNECT, MACRO, END, HELO, NEXT_CLIENT, FIELD = b"ABCDEHKL"
MAIL, END_OF_HEADER, NEGOTIATE, QUIT, RECIPIENT, DATA, UNKNOWN = b"MNOQRTU"

LONGEST = 128 * 1024  # a body chunk has 64 KB, and Postfix cuts a field at its header_size_limit, 100 KB by default
LONGEST_FIELD = 16 << 20  # for a site that has raised that limit; of a field, LONGEST bytes are kept

_HEAD = struct.Struct(">IB")


class Frames:
    """Cuts a stream into frames, and holds at most one incomplete frame besides the last bytes fed."""

    def __init__(self) -> None:
        self.rest = b""
        self._surplus = 0  # bytes still to come of a field that was cut

    def feed(self, data: bytes) -> list[tuple[int, list[bytes]]]:
        """Each run of frames with the same command, as that command and their payloads.

        It stops after the end of a message, and leaves what follows in `rest`. Macros other than those of MAIL, RCPT
        and the end are left out: Postfix sends some before every field, and a header is handled far faster as one run.
        """
        buffer, at = self.rest + data, self._surplus
        size, unpack = len(buffer), _HEAD.unpack_from
        runs: list[tuple[int, list[bytes]]] = []
        run: list[bytes] = []
        previous = None
        while (start := at + 5) <= size:
            length, command = unpack(buffer, at)
            end = at + 4 + length
            if 0 < length <= LONGEST:
                if end > size:
                    break
                at = end
                if command == MACRO and (length == 1 or buffer[start] not in (MAIL, RECIPIENT, END)):
                    continue
                payload = buffer[start:end]
            elif command == FIELD and 0 < length <= LONGEST_FIELD:
                if start + LONGEST > size:
                    break
                at, payload = end, buffer[start : start + LONGEST - 1] + b"\0"
            else:
                raise Malformed(f"a frame of {length} bytes; is the client a milter client?")
            if command != previous:
                previous, run = command, []
                runs.append((command, run))
            run.append(payload)
            if command == END:
                break
        self.rest, self._surplus = buffer[at:], max(0, at - size)
        return runs


def frame(command: bytes, payload: bytes = b"") -> bytes:
    return (len(payload) + 1).to_bytes(4) + command + payload


CONTINUE = frame(b"c")


def refusal(reply: str) -> bytes:
    """Have the mail server give this SMTP reply."""
    return frame(b"y", f"{reply}\0".encode())


def insertion(name: str, value: str) -> bytes:
    """Put a field at the very top."""
    return frame(b"i", f"\0\0\0\0{name}\0{value}\0".encode())


def removals(name: str, count: int) -> bytes:
    """Remove every field of this name, last first: Postfix numbers them anew after a removal, and Sendmail does not."""
    return b"".join(frame(b"m", index.to_bytes(4) + f"{name}\0\0".encode()) for index in range(count, 0, -1))
