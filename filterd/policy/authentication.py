"""The passes that an Authentication-Results field (RFC 8601) states."""

import re

# RFC 8601 2.2, once comments are gone. Real servers leave "/" and ":" in a property's value unquoted.
QUOTED = r'"(?>[^"\\]|\\.)*+"'
KEYWORD = r"[a-z0-9-]++"
TOKEN = rf'(?:{QUOTED}|[^ ()<>@,;:\\"/\[\]?=]++)'
PROPERTY = re.compile(rf' *+({KEYWORD}) *+\. *+({KEYWORD}) *+= *+((?>{QUOTED}|[^ ;"\\])++)')
RESULT = re.compile(
    rf" *+; *+(?P<method>{KEYWORD})(?: */ *1)? *+= *+(?P<outcome>{KEYWORD})(?: ++reason *+= *+{TOKEN})?"
    rf"(?P<properties>(?>{PROPERTY.pattern})*+)"
)
HOST = re.compile(rf" *+({TOKEN})(?: ++1)?")
# RFC 8601 2.7: for each method, the properties that name the domain which it checked, the better one first.
CHECKED = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


def passes(field: str) -> list[tuple[str, str]]:
    """The checking host and the checked domain of each pass. A field that breaks the grammar anywhere has none.

    >>> passes("mx.example.com; dkim=pass (good) header.d=example.org; spf=fail smtp.mailfrom=example.net")
    [('mx.example.com', 'example.org')]
    """
    field = _without_comments(field.lower()).rstrip(" ")
    if not (host := HOST.match(field)):
        return []
    found, at = [], host.end()
    while result := RESULT.match(field, at):
        at = result.end()
        properties = {f"{kind}.{name}": value for kind, name, value in PROPERTY.findall(result["properties"])[::-1]}
        checked = [properties[name] for name in CHECKED.get(result["method"], ()) if name in properties]
        if checked and result["outcome"] == "pass":
            found.append((host[1].strip('"'), checked[0].rpartition("@")[2].strip('"')))
    return found if at == len(field) else []


def _without_comments(field: str) -> str:
    """Each comment becomes a space. If the parentheses do not pair up, nothing is left."""
    kept, depth, is_quoted = "", 0, False
    for piece in re.findall(r"\\.|.", field):
        if piece in ("(", ")") and not is_quoted:
            depth += 1 if piece == "(" else -1
            kept += " "
            if depth < 0:
                break
        elif not depth:
            is_quoted ^= piece == '"'
            kept += piece
    return "" if depth else kept
