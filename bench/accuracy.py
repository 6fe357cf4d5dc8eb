"""Every figure of docs/accuracy.md, for corpora in the layout that `filterd eval` reads."""

import argparse
import random
import re
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from msgspec import structs

from filterd.config import Settings
from filterd.control.requests import Example, Import
from filterd.evaluation.corpus import from_index, labelled
from filterd.evaluation.measures import measure
from filterd.evaluation.models import MODELS, Daemon
from filterd.evaluation.stream import FEEDBACK, replay
from filterd.values import LABELS

SETTINGS = Settings()
STAMPS = re.compile(rb"(?m)^(message-id|date): .*")


class Watched(Daemon):
    """Notes each verdict, and whether a misjudged text gets the right one when it comes again after its report."""

    def __init__(self):
        super().__init__(SETTINGS, mixed=False)
        self.scores, self.mended = [], []

    def judge(self, mail):
        judgement = super().judge(mail)
        self.scores.append(self.scorer.judge(mail.id, judgement.evidence).score)
        return judgement

    def learn(self, mail, is_spam):
        is_misjudged = self.counts.is_ready and super().judge(mail).flagged != is_spam
        super().learn(mail, is_spam)
        if is_misjudged:
            header = STAMPS.sub(rb"\1: %d" % random.Random(mail.id).getrandbits(64), mail.excerpt.header)
            again = structs.replace(mail, excerpt=structs.replace(mail.excerpt, header=header))
            self.mended.append(self.scorer.check(again).verdict == ("spam" if is_spam else "ham"))


class VerdictsOnly(Daemon):
    def judge(self, mail):
        judgement = super().judge(mail)
        return judgement._replace(evidence=1 if judgement.flagged else -1)


def online(mails, feedback):
    model = Watched()
    run = replay(mails, model, feedback)
    found, scores, is_ham = measure(run), np.array(model.scores), ~run.is_spam
    unsure = (scores >= SETTINGS.thresholds.unsure) & ~run.flagged
    return {
        "1-ROCA%": found.one_minus_roca_percent,
        "ham flagged, %": 100 * run.flagged[is_ham].mean(),
        "ham unsure, %": 100 * unsure[is_ham].mean(),
        "ham that `reject` would refuse, %": 100 * (scores[is_ham] >= SETTINGS.thresholds.reject).mean(),
        "spam caught, %": 100 * found.recall,
        "spam caught once the model is ready, %": 100 * run.flagged[run.is_spam & run.ready].mean(),
        "spam unsure, %": 100 * unsure[run.is_spam].mean(),
        "calibration error": found.calibration_error,
        "right verdict after one report, %": 100 * np.mean(model.mended),
    }


def imported(mails):
    """A model that has imported these mails, shuffled as `filterd learn` does."""
    model, mails = Daemon(SETTINGS, mixed=False), random.Random(1).sample(mails, len(mails))
    model.learner.ask(Import("bench", [Example(mail.id, LABELS[is_spam], mail.excerpt) for is_spam, mail in mails]))
    return model


def after_import(mails):
    """The first half is imported. On the second, each wrong verdict is reported."""
    earlier, later = mails[: len(mails) // 2], mails[len(mails) // 2 :]
    model = imported(earlier)
    verdicts = []
    for is_spam, mail in later:
        verdicts.append((is_spam, flagged := model.judge(mail).flagged))
        if flagged != is_spam:
            model.learn(mail, is_spam)
    return rates("", verdicts)


def after_small_imports(mails):
    """Nothing is reported after the import, and the rest of the mail is scored."""
    mails, figures = random.Random(1).sample(mails, len(mails)), {}
    held_out, rest = mails[: len(mails) // 4], mails[len(mails) // 4 :]
    ham, spam = ([each for each in rest if each[0] == is_spam] for is_spam in (False, True))
    for hams, spams in (20, 20), (200, 200), (20, 1000):
        model = imported(ham[:hams] + spam[:spams])
        figures |= rates(
            f"{hams} ham and {spams} spam: ", [(is_spam, model.judge(mail).flagged) for is_spam, mail in held_out]
        )
    return figures


def by_verdict(mails):
    """As `mistakes`, but a mistake is a wrong verdict, and not a wrong sign of the evidence."""
    run = replay(mails, VerdictsOnly(SETTINGS, mixed=False), "mistakes")
    return rates("", list(zip(run.is_spam, run.flagged, strict=True)))


def rates(prefix, verdicts):
    is_spam, flagged = np.array(verdicts, bool).T
    return {
        f"{prefix}ham flagged, %": 100 * flagged[~is_spam].mean(),
        f"{prefix}spam caught, %": 100 * flagged[is_spam].mean(),
    }


def compared(mails):
    return {
        f"{name}, {feedback}": measure(replay(mails, MODELS[name](SETTINGS), feedback)).one_minus_roca_percent
        for name in MODELS
        for feedback in (FEEDBACK if name == "mixed" else ["full"])
        if name != "default"
    }


def table(title, columns, *, is_ranking=False):
    print(f"\n{title:56}" + "".join(f"{name:>14}" for name in [*columns, "geom. mean"]))
    for row in next(iter(columns.values())):
        values = [column[row] for column in columns.values()]
        if (is_ranking or row == "1-ROCA%") and all(values):
            values.append(geometric_mean(values))
        print(f"  {row:54}" + "".join(f"{value:14.4f}" for value in values), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--models", action="store_true", help="measure the other models too, which takes minutes")
    args = parser.parse_args()
    corpora = {path.name: list(labelled(from_index(path), print)) for path in args.corpora}
    for feedback in FEEDBACK:
        table(feedback, {name: online(mails, feedback) for name, mails in corpora.items()})
    table("mistakes, by the verdict", {name: by_verdict(mails) for name, mails in corpora.items()})
    table("a small import alone", {name: after_small_imports(mails) for name, mails in corpora.items()})
    table("full, last message first", {name: online(mails[::-1], "full") for name, mails in corpora.items()})
    table("import half, then report wrong verdicts", {name: after_import(mails) for name, mails in corpora.items()})
    if args.models:
        table("1-ROCA%", {name: compared(mails) for name, mails in corpora.items()}, is_ranking=True)


if __name__ == "__main__":
    main()
