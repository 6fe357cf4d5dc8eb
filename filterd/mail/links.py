"""Where links lead, and whether they say so."""

import re
from urllib.parse import unquote

HOST = re.compile(r"\s*+(?i:https?:|[/\\]{2})[/\\]*+(?>[^/\\?#@]*+@)*+([^\s/\\?#:<>\"']{1,300})")
# Text that a reader takes for an address: "https://bank.example/login", "www.bank.example" or "bank.com".
NAMED_HOST = re.compile(r"(?:https?://|(?=www\.)|(?=[\w.-]+\.(?:com|net|org|gov|edu)\b))([\w.-]+)(?:[/:?]\S*)?", re.I)
WRITTEN_LINK = re.compile(rb"(://[!-~]{0,100}+)[!-~]*+")  # in Chinese and Japanese, no space follows a link
ESCAPED_HOST = re.compile(rb"://[\w.-]*+(?>%(?i:2[de]|3\d|[46][1-9a-f]|[57][0-9a])[\w.-]*+)++")


def host(target: str) -> str:
    """The host that a web link leads to, or ""."""
    found = HOST.match(target[:2000].replace("\t", "").replace("\n", ""))
    return unquote(found[1])[:100].lower() if found else ""


def is_misleading(text: str, target_host: str) -> bool:
    """Whether the text of a link names a host, and its target is neither that, nor under it, nor beside it."""
    named = NAMED_HOST.fullmatch(text) if "." in text and len(text) < 500 else None
    return named is not None and not f".{target_host}".endswith("." + named[1].lower().removeprefix("www.").rstrip("."))


def shorten_links(text: bytes) -> tuple[bytes, int]:
    """The text with its written-out links cut short, and their number. Tracking makes them longer than the prose."""
    short = b"".join(pieces := WRITTEN_LINK.split(text, 5000))
    return ESCAPED_HOST.sub(lambda found: unquote(found[0]).encode(), short, 20), len(pieces) // 2
