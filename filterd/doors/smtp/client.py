"""Who the mail comes from, and the ways to say so: XFORWARD, XCLIENT, PROXY and Received. No I/O.

Every value here is printable ASCII without spaces, so none can add a command or a header.
"""

import contextlib
import re
import struct
from collections.abc import Container
from email.utils import formatdate
from ipaddress import IPv6Address, ip_address

from aiosmtpd.proxy_protocol import V2_SIGNATURE
from msgspec import Struct

from filterd.mail.delivery import TRACE

Endpoint = tuple[str, int]
Attributes = dict[str, str]  # by Postfix's names, in xtext (RFC 3461 4)

XFORWARD = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")  # Postfix's XFORWARD_README
XCLIENT = ("NAME", "REVERSE_NAME", "ADDR", "PORT", "PROTO", "HELO")  # Postfix's XCLIENT_README
UNAVAILABLE = "[UNAVAILABLE]"
NO_ADDRESS = ("", 0)  # the other end of a Unix socket
MAX_COMMAND = 510  # RFC 5321 4.5.3.1.4

ATTRIBUTE = re.compile(r"([A-Za-z_]+)=([!-~]{0,255})")
# Postfix's line (RFC 3848). It starts each of these parts on a new line, which no text from a client can do.
LOGGED_IN = re.compile(
    rb"Received: from .*+\n(?>\t(?:\(Authenticated sender: (.*)\)\r|[( ].*+)\n)*+"
    rb"\tby \S++ \([^()\n]*+\) with \w+MTPS?A\s"
)
NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9.:_\[\]-]")


class ClientInfo(Struct, frozen=True):
    attributes: Attributes
    server: Endpoint  # where the client connected


def endpoint(name: object) -> Endpoint:
    """What getpeername or getsockname gave, with an IPv4 address in its own form."""
    if not isinstance(name, tuple):
        return NO_ADDRESS
    return plain_address(name[0]), name[1]


def plain_address(text: str) -> str:
    """An IP address in its shortest form, or an empty string if the text is none."""
    with contextlib.suppress(ValueError):
        address = ip_address(text.lower().removeprefix("ipv6:").partition("%")[0])
        return str((isinstance(address, IPv6Address) and address.ipv4_mapped) or address)
    return ""


def clean_name(text: str) -> str:
    return NOT_IN_A_NAME.sub("_", text[:255])


def parse_attributes(argument: str, names: Container[str]) -> Attributes | None:
    """The argument of XFORWARD or XCLIENT, or None if it is malformed."""
    attributes = {}
    for word in argument.split():
        found = ATTRIBUTE.fullmatch(word)
        if not found or found[1].upper() not in names:
            return None
        attributes[found[1].upper()] = found[2]
    return attributes or None


def describe(peer: Endpoint, helo: str, protocol: str) -> Attributes:
    """A client that we see for ourselves. Its name is given as unknown, or the relay would take ours for it."""
    address, port = peer
    return {
        "NAME": UNAVAILABLE,
        "REVERSE_NAME": UNAVAILABLE,
        "ADDR": f"IPV6:{address}" if ":" in address else address or UNAVAILABLE,
        "PORT": str(port or UNAVAILABLE),
        "PROTO": "SMTP" if protocol == "SMTP" else "ESMTP",
        "HELO": helo,
        "SOURCE": "REMOTE",
    }


def peer_of(attributes: Attributes) -> Endpoint:
    port = attributes.get("PORT", "")
    return plain_address(attributes.get("ADDR", "")), int(port) if port.isdecimal() and int(port) < 65536 else 0


def login_of(newest: bytes, address: str) -> str:
    """Who has logged in, by the topmost Received field, which must be Postfix's. Without a name it is the address."""
    trace = TRACE.search(newest)
    found = trace and LOGGED_IN.match(newest, trace.start())
    return (found[1] or b"").decode(errors="replace") or f"[{address}]" if found else ""


def commands(verb: str, attributes: Attributes, offered: str) -> list[str]:
    """As few XFORWARD or XCLIENT commands as hold the offered attributes. ADDR comes last: it ends our trust."""
    lines: list[str] = []
    for name in sorted(attributes.keys() & offered.split(), key=lambda name: (name == "ADDR", name)):
        word = f" {name}={attributes[name]}"
        if not lines or len(lines[-1]) + len(word) > MAX_COMMAND:
            lines.append(verb)
        lines[-1] += word
    return lines


def proxy_header(version: str | None, peer: Endpoint, server: Endpoint) -> bytes:
    """HAProxy's proxy-protocol.txt, 2.1 and 2.2."""
    if not peer[0]:
        return b"PROXY UNKNOWN\r\n" if version == "proxy_v1" else V2_SIGNATURE + b"\x20\0\0\0"
    source, is_v4 = ip_address(peer[0]), ":" not in peer[0]
    if not server[0] or is_v4 == (":" in server[0]):  # both addresses must be of one family
        server = ("127.0.0.1" if is_v4 else "::1", server[1] or 25)
    if version == "proxy_v1":
        return f"PROXY TCP{source.version} {source} {server[0]} {peer[1]} {server[1]}\r\n".encode()
    body = source.packed + ip_address(server[0]).packed + struct.pack("!HH", peer[1], server[1])
    return V2_SIGNATURE + struct.pack("!BBH", 0x21, 0x11 if is_v4 else 0x21, len(body)) + body


def received(address: str, helo: str, hostname: str, protocol: str) -> bytes:
    """RFC 5321 4.4."""
    literal = f" ([{'IPv6:' if ':' in address else ''}{address}])" if address else ""
    by = f"by {hostname} (filterd) with {protocol}"
    return f"Received: from {helo}{literal}\r\n\t{by};\r\n\t{formatdate(localtime=True)}\r\n".encode()
