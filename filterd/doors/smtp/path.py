"""The argument of MAIL and RCPT (RFC 5321 4.1.2). No I/O.

A path is never decoded or rewritten: the relay gets the text that the client sent. It holds no control character, so
it cannot end a command. Spaces and missing or nested angle brackets are forgiven, since Postfix accepts them and hands
them on as they came.
"""

import re
from collections.abc import Container

from msgspec import Struct

from filterd.config.addresses import ascii_domain

# RFC 1870, 6152, 6531, 3461 and 4954. The relay trusts us, so no parameter that we do not know may reach it.
PARAMETERS = {
    "FROM": {"SIZE": "SIZE", "BODY": "8BITMIME", "SMTPUTF8": "SMTPUTF8", "RET": "DSN", "ENVID": "DSN", "AUTH": "AUTH"},
    "TO": {"NOTIFY": "DSN", "ORCPT": "DSN"},
}
EXTENSION_OF = PARAMETERS["FROM"] | PARAMETERS["TO"]

QUOTED = r'"(?>[^"\\]|\\.)*+"'
BRACKETED = rf'<((?>[^"<>]++|{QUOTED}|<[^"<>]*+>)*+)>'
BARE = rf'((?>[^"<> ]++|{QUOTED})++)'
ARGUMENT = re.compile(rf"(FROM|TO) *+: *+(?:{BRACKETED}|{BARE})( .*)?", re.I | re.A)
CONTROL = re.compile(r"[\x00-\x1f\x7f]")
ROUTING = re.compile(r"[%!@<]")


class BadCommand(Exception):
    """Its text is the reply."""


class Path(Struct, frozen=True):
    text: str  # what stood between the angle brackets; bytes that are not UTF-8 are surrogates
    parameters: dict[str, str]  # from the name in upper case to the whole parameter, as it was sent

    @property
    def address(self) -> str:
        """For the log, the lists and the history."""
        return self.text.encode(errors="surrogateescape").decode(errors="replace")

    @property
    def size(self) -> int:
        digits = self.parameters.get("SIZE", "")[5:]
        return int(digits) if digits.isdecimal() else 0

    def line(self, command: str) -> str:
        return " ".join([f"{command}:<{self.text}>", *self.parameters.values()])

    def is_within(self, domains: Container[str]) -> bool:
        """Whether no mail server could read this recipient as being in another domain."""
        local, at, domain = self.text.rpartition("@")
        if not at:
            return self.text.lower() == "postmaster"  # RFC 5321 4.5.1
        name = ascii_domain(domain)
        # A look-alike of an ASCII name, such as one with the Kelvin sign for a k, may be another domain to the relay.
        return name in domains and (domain.isascii() or "xn--" in name) and not ROUTING.search(local)


def parse(keyword: str, argument: str) -> Path:
    """Parse `FROM:<path> parameters` or `TO:<path> parameters`, whichever the keyword says."""
    found = None if CONTROL.search(argument) else ARGUMENT.fullmatch(argument)
    if not found or found[1].upper() != keyword or (keyword == "TO" and found[2] == ""):
        raise BadCommand(f"501 5.5.4 Expected {keyword}:<address>")
    parameters = {}
    for parameter in filter(None, found[4].split(" ")) if found[4] else ():
        name = parameter.partition("=")[0]
        if not name.isascii() or name.upper() not in PARAMETERS[keyword]:
            raise BadCommand("555 5.5.4 Unsupported parameter")
        if name.upper() != "AUTH":  # RFC 4954 5: the claim of a client that has not logged in is not passed on
            parameters[name.upper()] = parameter
    return Path(found[2] or found[3] or "", parameters)
