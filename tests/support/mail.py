"""Made-up mail, from two vocabularies that hardly overlap."""

import random

HAM_WORDS = [
    "agenda",
    "minutes",
    "budget",
    "review",
    "garden",
    "rehearsal",
    "timetable",
    "draft",
    "lunch",
    "printer",
    "holiday",
    "notes",
    "room",
    "keys",
]
SPAM_WORDS = "winner prize casino bonus pills cheap jackpot urgent claim loans discount million free unclaimed".split()  # noqa: SIM905
COMMON_WORDS = "the a your for and to with today please this of".split()  # noqa: SIM905


def message(text, subject="Hello", sender="sender@example.org", to="reader@example.com", fields=""):
    return f"{fields}From: {sender}\r\nTo: {to}\r\nSubject: {subject}\r\n\r\n{text}\r\n".encode()


def _made_up(seed, words, domain, **options):
    chance = random.Random(f"{domain}{seed}")
    text = "\r\n".join(" ".join(chance.choices(words + COMMON_WORDS, k=10)) for _ in range(5))
    defaults = {"subject": " ".join(chance.sample(words, 3)), "sender": f"{chance.choice(words)}@{domain}"}
    return message(text, **defaults | options)


def ham(seed=0, **options):
    return _made_up(seed, HAM_WORDS, "example.org", **options)


def spam(seed=0, **options):
    return _made_up(seed, SPAM_WORDS, "example.net", **options)
