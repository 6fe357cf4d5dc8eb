"""Made-up mail from the kinds in samples.yaml. Every run gets the same messages, apart from their dates."""

import random
import re
import textwrap
from email.utils import formatdate
from pathlib import Path

import yaml

RECIPIENT = "office@example.org"


class Samples:
    def __init__(self) -> None:
        self._kinds: dict[str, list[list[str]]] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
        self._random = random.Random(0)
        self._made = dict.fromkeys(self._kinds, 0)

    def next(self, group: str) -> bytes:
        """A message of the group's next kind. Its reference number gives it an id of its own."""
        kind = self._kinds[group][self._made[group] % len(self._kinds[group])]
        self._made[group] += 1
        author, subject, text = (re.sub(r"\{(.*?)\}", self._choose, part) for part in kind)
        reference = f"{self._random.getrandbits(32):08x}"
        return (
            f"From: {author}\nTo: {RECIPIENT}\nSubject: {subject}\nDate: {formatdate(localtime=True)}\n"
            f"Message-ID: <{reference}@{author.partition('@')[2]}\n\n"
            f"{textwrap.fill(text, break_on_hyphens=False)}\n\nRef. {reference}\n"
        ).encode()

    def _choose(self, found: re.Match[str]) -> str:
        return self._random.choice(found[1].split("|"))
