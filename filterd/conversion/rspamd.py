"""The rules in Rspamd's multimap.conf and whitelist.conf, and the maps that they name."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from filterd.conversion import Converted, Kind, Line, Side, lines_of, ucl
from filterd.policy.wildcards import has_wildcard

DECISIVE = 6  # the score at which Rspamd flags mail. A rule with less is only a hint, and a list here is the last word.
ALLOWING, BLOCKING = ("accept", "no action"), ("reject", "discard", "quarantine", "add header", "rewrite subject")
TRUE = ("true", "yes", "on")
# What each of multimap's filters leaves of an address, as the entry that a key of the map becomes.
SHAPES = {
    "": "",
    "email": "{}",
    "email:addr": "{}",
    "email:domain": "*@{}",
    "email:user": "{}@*",
    "email:domain:tld": "{}",
}
KINDS: dict[str, Kind] = {"from": "senders", "rcpt": "recipients", "ip": "networks"}
# What may follow a key: a weight of 1 or more. Anything else weakens the rule, or turns it round.
WEIGHT = re.compile(r"(?:(?:wl:|both:)?[1-9][\d.]*)?")
KEY = re.compile(r'(/.*/[a-z]*(?!\S)|"[^"]*"|\S+)\s*(.*)', re.DOTALL)
NETWORK = re.compile(r"[\d.]+(/\d+)?|[^@]*:[^@]*")
PLAIN_EXPRESSION = re.compile(r"/(\^?)((?>\.[*+]?|\\[.@+_-]|[\w@-])++)(\$?)/[iu]*")
WILDCARDS = {".*": "*", ".+": "?*", ".": "?"}


class Rule(NamedTuple):
    side: Side
    kind: Kind | None = None  # if it is not known, the look of each key decides
    shape: str = ""
    syntax: str = ""  # "hash", "glob" or "regexp", if it is known


def convert(path: Path, converted: Converted) -> None:
    for line, options in _rules(ucl.parse(path), converted):
        try:
            if _word(options, "enabled") not in ("", *TRUE):
                raise ValueError("it is turned off")
            rule = _whitelist_rule(options) if "domains" in options else _multimap_rule(options)
        except ValueError as error:
            converted.leave_out(line, str(error))
            continue
        maps = options.get("domains") or options.get("map") or options.get("url") or []
        for source in maps if isinstance(maps, list) else [maps]:
            _convert_source(path, line._replace(text=f"{line.text}: {source}"), str(source), rule, converted)


def _rules(items: Iterable[ucl.Item], converted: Converted) -> Iterator[tuple[Line, dict[str, Any]]]:
    for line, value in items:
        if not isinstance(value, tuple):
            converted.leave_out(line, "name that file in the command too" if line.text == ".include" else "no rule")
        elif line.text in ("multimap", "whitelist", "rules"):
            yield from _rules(value, converted)
        else:
            yield line, {item.line.text.lower(): item.value for item in value}


def _whitelist_rule(options: dict[str, Any]) -> Rule:
    if _word(options, "blacklist") in TRUE:
        raise ValueError("filterd does not block mail for failing DKIM, SPF or DMARC")
    return Rule("allow", "domains", "{}", "hash")


def _multimap_rule(options: dict[str, Any]) -> Rule:
    type, filter = _word(options, "type"), _word(options, "filter")
    if type == "header" and _word(options, "header") == "from" and filter:
        type = "from"
    if type not in KINDS or filter not in SHAPES:
        raise ValueError("filterd lists only senders, recipients and clients' addresses")
    if "require_symbols" in options:
        raise ValueError("it depends on other rules")
    kind = "domains" if (type, filter) == ("from", "email:domain:tld") else KINDS[type]
    shape = "*@{0} *@*.{0}" if (type, filter) == ("rcpt", "email:domain:tld") else SHAPES[filter]
    syntax = next((name for name in ("regexp", "glob") if _word(options, name) in TRUE), "hash")
    return Rule(_side(options), kind, "{}" if type == "ip" else shape, syntax)


def _side(options: dict[str, Any]) -> Side:
    action, score = _word(options, "action").replace("_", " "), float(_word(options, "score") or 0)
    if action in ALLOWING or (not action and score <= -DECISIVE):
        return "allow"
    if action in BLOCKING or (not action and score >= DECISIVE):
        return "block"
    raise ValueError("neither its action nor its score decides: if it should, give its map to --allow or --block")


def _word(options: dict[str, Any], name: str) -> str:
    return str(options.get(name, "")).lower()


def _convert_source(settings: Path, line: Line, source: str, rule: Rule, converted: Converted) -> None:
    """A source is a file, a URL or a key itself. Rspamd's folder is the one above local.d, wherever that now lies."""
    if prefixed := re.fullmatch(r"(regexp|glob)(?:_multi)?;(.*)", source):
        rule, source = rule._replace(syntax=prefixed[1]), prefixed[2]
    folder = settings.absolute().parent
    folder = folder.parent if folder.name in ("local.d", "override.d", "modules.d") else folder
    source = re.sub(r"\$\{?(LOCAL_)?CONFDIR\}?", lambda _: str(folder), source.removeprefix("file://"))
    source = re.sub(r"\$\{?DBDIR\}?", "/var/lib/rspamd", source)
    if "://" in source:
        converted.leave_out(line, "only the site's own files are read: give a copy to --allow or --block")
    elif not source.startswith(("/", "./", "$")) or (
        rule.syntax == "regexp" and re.fullmatch(r"/[^/]*/[a-z]{0,3}", source)
    ):
        _convert_key(line, source, rule, converted)
    else:
        try:
            convert_map(folder / source, rule, converted)
        except OSError as error:
            converted.leave_out(line, f"{error.filename}: {error.strerror}")


def convert_map(path: Path, rule: Rule, converted: Converted) -> None:
    for line in lines_of(path):
        _convert_key(line, line.text, rule, converted)


def _convert_key(line: Line, text: str, rule: Rule, converted: Converted) -> None:
    try:
        if not (found := KEY.fullmatch(text)) or not WEIGHT.fullmatch(found[2]):
            raise ValueError("expected one key, with no symbol and no weight below 1")
        key = found[1].strip('"')
        if not rule.kind and not re.search(r"[.@:]", key):
            raise ValueError("this is no address, domain or network")
        if rule.syntax == "regexp" or (key.startswith("/") and not rule.syntax):
            key = _as_wildcards(key)
        elif rule.syntax == "hash" and has_wildcard(key):
            raise ValueError("Rspamd does not take this for a wildcard, since the rule lacks `glob = true`")
    except ValueError as error:
        converted.leave_out(line, str(error))
        return
    kind = rule.kind or ("networks" if NETWORK.fullmatch(key) else "senders" if re.search("[@*?]", key) else "domains")
    if kind == "domains" and has_wildcard(key):
        kind, rule = "senders", rule._replace(shape="*@{}")
    for shape in (rule.shape or _shape_of(key, kind)).split():
        converted.add(line, rule.side, kind, shape.format(key))


def _shape_of(key: str, kind: Kind) -> str:
    """With no filter, multimap tries the whole address, its domain and its local part."""
    if key.startswith("@"):
        return "*{}"
    if kind in ("networks", "domains") or "@" in key or key.startswith(("*", "?*")):
        return "{}"
    return "*@{}" if "." in key else "{}@*"


def _as_wildcards(expression: str) -> str:
    r"""
    >>> _as_wildcards(r"/^news.*@example\.org$/i"), _as_wildcards(r"/\.example$/")
    ('news*@example.org', '*.example')
    """
    if not (found := PLAIN_EXPRESSION.fullmatch(expression)):
        raise ValueError("this regular expression cannot be written with * and ?")
    middle = re.sub(r"\\(.)|\.[*+]?", lambda piece: piece[1] or WILDCARDS[piece[0]], found[2])
    return re.sub(r"\*+", "*", f"{'' if found[1] else '*'}{middle}{'' if found[3] else '*'}")
