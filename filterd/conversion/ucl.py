"""As much of UCL, the language of Rspamd's settings, as its rules for lists are written in.

Every plain value is a text, and a macro such as `.include` is a key like any other.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from filterd.conversion import Line, text_of
from filterd.errors import FilterdError

TOKEN = re.compile(
    r"""(?>[\s,;=:]++|\#[^\n]*+|/\*.*?\*/|(?<=\w)\([^()\n]*+\))*+
    (?:(?P<mark>[][{}]|\Z)
    |"(?P<quoted>(?>[^"\\\n]|\\.)*+)"|'(?P<single>[^']*+)'
    |<<(?P<end>[A-Z]++)[ \t]*+\n(?P<heredoc>.*?)\n(?P=end)\b
    |(?P<bare>(?>\$\{\w++\}|:(?=[^\s"'\[{])|[^][{}\s,;=:"'\#(])++)
    |(?P<stray>.))""",
    re.VERBOSE | re.DOTALL,
)
DEEPEST = 20


class Item(NamedTuple):
    line: Line  # with the key for its text
    value: Any  # a text, a list of values, or a tuple of the Items in a block


class _Token(NamedTuple):
    line: Line
    is_mark: bool  # a bracket, or the end of the file


def parse(path: Path) -> list[Item]:
    """The file's own items."""
    return _items(_tokens(path), "", 0)


def _tokens(path: Path) -> Iterator[_Token]:
    text, number, at = text_of(path), 1, 0
    for found in TOKEN.finditer(text):
        kind = str(found.lastgroup)
        number, at = number + text.count("\n", at, found.start(kind)), found.start(kind)
        word = re.sub(r'\\([\\"/])', r"\1", found[kind]) if kind == "quoted" else found[kind]
        yield _Token(Line(str(path), number, word), kind in ("mark", "stray"))


def _items(tokens: Iterator[_Token], closing: str, depth: int) -> list[Item]:
    items = []
    while not (key := next(tokens)).is_mark:
        items.append(Item(key.line, _value(next(tokens), tokens, depth + 1)))
    if key.line.text != closing:
        raise _unexpected(key)
    return items


def _value(first: _Token, tokens: Iterator[_Token], depth: int) -> Any:
    if not first.is_mark:
        return first.line.text
    if first.line.text not in ("{", "[") or depth > DEEPEST:
        raise _unexpected(first)
    if first.line.text == "{":
        return tuple(_items(tokens, "}", depth))
    values = []
    while not ((token := next(tokens)).is_mark and token.line.text == "]"):
        values.append(_value(token, tokens, depth + 1))
    return values


def _unexpected(token: _Token) -> FilterdError:
    file, number, text = token.line
    return FilterdError(f"{file}:{number}: unexpected {ascii(text) if text else 'end of the file'}")
