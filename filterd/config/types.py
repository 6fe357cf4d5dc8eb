"""The kinds of value that settings have. Each parses what a person would type, or says what it expected."""

import ipaddress
import re
from collections.abc import Iterable
from typing import Any, ClassVar, Self, dataclass_transform

from msgspec import Meta, Struct

from filterd.config.addresses import DOMAIN, LONGEST_ADDRESS, address_forms, ascii_domain, unbracketed


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A group of settings. Its docstring and its fields' descriptions make the reference page."""


def doc(text: str, **bounds: Any) -> Meta:
    return Meta(description=text, **bounds)


class Address:
    """HOST:PORT, [IPv6]:PORT, a port alone (on loopback), or the absolute path of a Unix socket."""

    def __init__(self, value: object) -> None:
        text = str(value).strip().removeprefix("unix:").removeprefix("inet:")  # as Postfix writes them
        self.path = text if text.startswith("/") else ""
        self.host, self.port = "", 0
        if not self.path:
            found = re.fullmatch(r"(?:\[([0-9A-Za-z:.%]+)\]:|([\w.-]+):)?([0-9]{1,5})", text)
            if not found or not 0 < int(found[3]) < 65536:
                raise ValueError(f'expected HOST:PORT, "[IPv6]:PORT" or the path of a socket, got {value!r}')
            self.host, self.port = found[1] or found[2] or "127.0.0.1", int(found[3])

    @property
    def is_local(self) -> bool:
        """Whether only this host can reach it."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return bool(self.path) or self.host == "localhost"

    def __str__(self) -> str:
        return self.path or (f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class NameServer(Address):
    """An IP address, with a port if that is not 53."""

    def __init__(self, value: object) -> None:
        try:
            self.path, self.host, self.port = "", str(ipaddress.ip_address(str(value))), 53
        except ValueError:
            try:
                super().__init__(value if ":" in str(value) else "")
                ipaddress.ip_address(self.host)
            except ValueError:
                raise ValueError(f"expected an IP address such as 127.0.0.1 or 127.0.0.1:5353, got {value!r}") from None


class Network(str):
    """An IP address or a CIDR block."""

    block: ipaddress.IPv4Network | ipaddress.IPv6Network

    def __new__(cls, value: object) -> Self:
        self = super().__new__(cls, str(value).strip())
        self.block = ipaddress.ip_network(self.replace("[", "").replace("]", ""), strict=False)
        return self

    def holds(self, client: str) -> bool:
        try:
            address = ipaddress.ip_address(client)
        except ValueError:  # a Unix socket, or a client that is not known
            return False
        return (getattr(address, "ipv4_mapped", None) or address) in self.block


def is_among(client: str, networks: Iterable[Network]) -> bool:
    return any(network.holds(client) for network in networks)


class Domain(str):
    """A domain name. Case, a final dot, and Unicode or xn-- make no difference."""

    def __new__(cls, value: object) -> Self:
        name = ascii_domain(str(value).strip().removeprefix("@"))
        if not isinstance(value, str) or not re.fullmatch(DOMAIN, name):
            raise ValueError(f"expected one domain such as example.org, with no wildcard, got {value!r}")
        return super().__new__(cls, name)


class Mailbox(str):
    """A mail address, in any case. One without a +detail stands for itself with any."""

    def __new__(cls, value: object) -> Self:
        address = address_forms(unbracketed(str(value).strip()))[0]
        if not re.fullmatch(rf"[^\s@*,<>]+@{DOMAIN}", address):
            raise ValueError(f"expected one address such as name@example.org, with no wildcard, got {value!r}")
        return super().__new__(cls, address)


def _amount(value: object, units: dict[str, int]) -> float:
    """A number that may be typed with one of these units, or -1."""
    found = re.fullmatch(r"([0-9]*\.?[0-9]+) *([a-z]*)", str(value).strip().lower())
    return float(found[1]) * units[found[2]] if found and found[2] in units else -1


class MailboxPattern(str):
    """A mailbox, in which `*` may stand for any text and `?` for any one character."""

    def __new__(cls, value: object) -> Self:
        pattern = address_forms(unbracketed(str(value).strip()))[0]
        label = r"[a-z0-9_*?-]+"
        is_plain = re.fullmatch(rf"[^\s@,<>]+@{label}(\.{label})*|(?=.*\*)[^\s@,<>]+", pattern)
        if not (is_plain and pattern.isprintable() and len(pattern) <= LONGEST_ADDRESS):
            raise ValueError(f"expected one address such as name@example.org or *@example.org, got {value!r}")
        return super().__new__(cls, pattern)


class Quantity(int):
    """A positive whole number, which may be typed with a unit."""

    UNITS: ClassVar[dict[str, int]]
    MOST: ClassVar[int]
    EXAMPLE: ClassVar[str]

    def __new__(cls, value: object) -> Self:
        if not 1 <= (amount := _amount(value, cls.UNITS)) <= cls.MOST:
            raise ValueError(f"expected {cls.EXAMPLE}, got {value!r}")
        return super().__new__(cls, amount)


class Size(Quantity):
    """Bytes, or a number with KB, MB or GB, which are powers of 1,024."""

    UNITS: ClassVar = {"": 1, "b": 1} | {
        prefix + suffix: 1024**power for power, prefix in enumerate("kmg", 1) for suffix in ("", "b", "ib")
    }
    MOST = 1 << 50
    EXAMPLE = "a size such as 50MB"


class Duration(Quantity):
    """Seconds, or a number with s, m, h, d or w."""

    UNITS: ClassVar = {"": 1} | {
        spelling: seconds
        for seconds, names in {
            1: "s sec secs second seconds",
            60: "m min mins minute minutes",
            3600: "h hr hrs hour hours",
            86400: "d day days",
            604800: "w wk wks week weeks",
        }.items()
        for spelling in names.split()
    }
    MOST = 100 * 366 * 86400  # a century, which still fits in 64 bits as nanoseconds
    EXAMPLE = "a time such as 30s, 5m, 12h or 14d"

    def __new__(cls, value: object) -> Self:
        if str(value).strip().endswith("M"):
            raise ValueError(f"{value!r} could be minutes or months: use m for minutes, or d for days")
        return super().__new__(cls, value)


class Delay(float):
    """A duration that may also be a fraction of a second, or 0."""

    def __new__(cls, value: object) -> Self:
        seconds = 0 if value is False else _amount(value, Duration.UNITS)  # YAML reads `off` as false
        if not 0 <= seconds < 1:
            Duration(value)  # which says what is wrong with it
        return super().__new__(cls, seconds)
