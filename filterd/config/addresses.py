"""Mail addresses and domains, in the one spelling in which filterd compares them."""

import contextlib
import re
import unicodedata

import idna

DOMAIN = r"[a-z0-9_-]+(\.[a-z0-9_-]+)*"
LONGEST_ADDRESS = 254  # RFC 5321 4.5.3.1.3
LONGEST_DOMAIN, LONGEST_LABEL = 255, 63  # RFC 1035 2.3.4; Punycode takes time by the square of the length


def unbracketed(address: str) -> str:
    return address.removeprefix("<").removesuffix(">")


def ascii_domain(name: str) -> str:
    """The one spelling in which domains are compared (RFC 5890, UTS 46). Any text has one.

    >>> ascii_domain("Bücher.Example.")
    'xn--bcher-kva.example'
    """
    if not name.isascii() and len(name) <= LONGEST_DOMAIN:
        with contextlib.suppress(UnicodeError):
            # Label by label, since idna.encode refuses a whole name for an underscore or an emoji in it.
            labels = idna.uts46_remap(name, std3_rules=False).split(".")
            if max(map(len, labels)) <= LONGEST_LABEL:
                name = ".".join(x if x.isascii() else f"xn--{x.encode('punycode').decode()}" for x in labels)
    return name.lower().removesuffix(".")


def spellings(domain: str) -> list[str]:
    """An ASCII domain as it may stand in a text: itself, and in Unicode if it is international."""
    with contextlib.suppress(UnicodeError):
        return list({domain: None, idna.decode(domain): None})
    return [domain]


def address_forms(address: str) -> list[str]:
    """The entries that would name an address: itself, and then itself without its +detail (RFC 5233).

    >>> address_forms('"Sales+web"@Example.com.')
    ['sales+web@example.com', 'sales@example.com']
    """
    local, at, domain = address.rpartition("@")
    if not at:
        return [address.lower()]
    local, domain = unicodedata.normalize("NFC", re.sub(r'["\\]', "", local).lower()), ascii_domain(domain)
    return [f"{each}@{domain}" for each in dict.fromkeys([local, local.partition("+")[0] or local])]


def domains_of(*addresses: str) -> list[str]:
    """The domain of each address, and the domains above it."""
    names = [address.rpartition("@")[2].rstrip(".").split(".")[-10:] for address in addresses if "@" in address]
    return [".".join(labels[start:]) for labels in names for start in range(len(labels))]
