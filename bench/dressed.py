"""What hidden text does to verdicts: spam that is dressed in tricks, and good mail that has a preheader.

Usage: python -m bench.dressed PAGES CORPUS [NEWSLETTERS]

PAGES is the file that `python -m bench.css_tricks --save` writes. The model learns every other message of CORPUS. Each
page then carries the text of a spam that the model has not seen, and hides five times as much text of good mail. Last,
the good mail of CORPUS and NEWSLETTERS is scored with and without its hidden text.
"""

import html
import json
import random
import sys
from pathlib import Path

from msgspec import structs

from bench.harness import corpus
from filterd.config import Settings
from filterd.evaluation.models import Daemon
from filterd.mail.read import read
from tests.support.css_tricks import filled


def as_page(mail, page):
    """The message with its own header, and this page for a body."""
    fields = [line for line in mail.excerpt.header.splitlines() if not line.startswith(b"content-")]
    return read(b"\n".join([*fields, b"Content-Type: text/html; charset=utf-8", b"", page.encode()]))


def words(mail):
    return html.escape(mail.excerpt.text.decode().removeprefix(mail.subject)).replace("\\", "")


def main(pages, folder, *newsletters):
    model, rng = Daemon(Settings(), mixed=False), random.Random(0)
    mails = [(label == "spam", read(raw)) for label, raw in corpus(folder)]
    for is_spam, mail in mails[::2]:
        model.learn(mail, is_spam)
    model.refit()

    judge = model.scorer.by_model

    ham, spam = ([mail for is_spam, mail in mails[1::2] if is_spam == wanted] for wanted in (False, True))

    plain = dressed = flipped = 0
    templates = json.loads(Path(pages).read_text())
    for page in templates:
        mail, padding = rng.choice(spam), ""
        while len(padding) < 5 * len(words(mail)):
            padding += words(rng.choice(ham))
        was_caught = judge(as_page(mail, words(mail))).verdict == "spam"
        is_caught = judge(as_page(mail, filled(page, words(mail), padding))).verdict == "spam"
        plain, dressed, flipped = plain + was_caught, dressed + is_caught, flipped + (was_caught and not is_caught)
    print(f"Of {len(templates)} spam, {plain} are caught plain and {dressed} dressed. Dressing lets {flipped} through.")

    for name, good in [(folder, ham), *((each, [read(raw) for _, raw in corpus(each)]) for each in newsletters)]:
        hiding = [mail for mail in good if mail.excerpt.hidden]
        bare = [structs.replace(mail, excerpt=structs.replace(mail.excerpt, hidden=b"")) for mail in hiding]
        pairs = list(zip(map(judge, bare), map(judge, hiding), strict=True))
        rises = [after.evidence - before.evidence for before, after in pairs if after.evidence > before.evidence]
        flagged = sum(after.verdict == "spam" != before.verdict for before, after in pairs)
        print(
            f"{Path(name).name}: {len(hiding)} of {len(good)} good messages hide text. It raises the evidence of"
            f" {len(rises)}, by at most {max(rises, default=0):.2f}, and gets {flagged} flagged."
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
