"""Every figure of docs/accuracy.md, for corpora in the layout that `filterd eval` reads."""

import argparse
import random
from pathlib import Path

import numpy as np
from msgspec import structs

from filterd.config import Learning, Settings
from filterd.config.types import Delay
from filterd.evaluation.corpus import from_index, labelled
from filterd.evaluation.measures import measure
from filterd.evaluation.models import MODELS, Daemon
from filterd.evaluation.site import SITES, live, without_daily_cap
from filterd.evaluation.stream import FEEDBACK, replay

SETTINGS = without_daily_cap(Settings())
NO_SILENCE = without_daily_cap(Settings(learning=Learning(silence=Delay(0))))
FEW = 550  # messages of a small site
CAMPAIGN = 1000  # copies that go unreported, among three times as much other mail


def figures(run):
    found = measure(run)
    return 100 * run.flagged[~run.is_spam].mean(), 100 - 100 * found.recall, found.one_minus_roca_percent


def at_sites(mails, seeds, settings=SETTINGS):
    return {
        name: np.mean(
            [figures(live(mails, len(mails), Daemon(settings, mixed=False), site, seed)) for seed in seeds], 0
        )
        for name, site in SITES.items()
    }


def with_feedback(mails, model="default", kinds=FEEDBACK):
    return {f"{model}, {kind}": figures(replay(mails, MODELS[model](SETTINGS), kind)) for kind in kinds}


def of_other_models(mails):
    return {row: value for name in MODELS for row, value in with_feedback(mails, name, ["full"]).items()}


def campaign(mails, seed):
    """The share of a campaign that is missed before and after two users report it, and of later ham that is flagged."""
    model, chance, past = Daemon(SETTINGS, mixed=False), random.Random(seed), len(mails) // 5
    model.import_(mails[:past])
    missed = [mail for is_spam, mail in mails[past:] if is_spam and not model.judge(mail).flagged]
    pitch = chance.choice([mail for mail in missed if len(mail.excerpt.text) > 300] or missed)

    def copy():
        words = [
            word if chance.random() < 0.9 else b"%x" % chance.getrandbits(24) for word in pitch.excerpt.text.split()
        ]
        excerpt = structs.replace(pitch.excerpt, text=b" ".join(words))
        return structs.replace(pitch, id=f"{chance.getrandbits(128):032x}", excerpt=excerpt)

    flags = []

    class Site:
        """Slips copies in among the mail, and reports none of them."""

        learn = model.learn

        def judge(self, mail, user):
            if len(flags) < CAMPAIGN and chance.random() < 1 / 3:
                flags.append(model.judge(copy(), f"user{chance.randrange(20)}@example.com").flagged)
            return model.judge(mail, user)

    end = min(past + 3 * CAMPAIGN, len(mails) * 9 // 10)
    live(mails[past:end], 0, Site(), SITES["day-one"], seed)
    for user in ("user0@example.com", "user5@example.com"):
        model.learn(copy(), True, user)
    model.refit()
    after = [model.judge(copy()).flagged for _ in range(100)]
    ham = [model.judge(mail).flagged for is_spam, mail in mails[end:] if not is_spam]
    return 100 - 100 * np.mean(flags), 100 - 100 * np.mean(after), 100 * np.mean(ham)


def table(title, columns):
    print(f"\n{title}\n\n| |", " | ".join([*columns, "mean"]), "|\n|" + "---|" * (len(columns) + 2))
    for row in next(iter(columns.values())):
        values = [column[row] for column in columns.values()]
        cells = (f"{first:.2f} / {second:.1f} / {third:.3f}" for first, second, third in [*values, np.mean(values, 0)])
        print(f"| {row} |", " | ".join(cells), "|", flush=True)


def main():
    rates = "% of ham flagged / % of spam missed / 1-ROCA%"
    parts = {
        "sites": (rates, lambda mails: at_sites(mails, seeds)),
        "no-silence": (rates, lambda mails: at_sites(mails, seeds, NO_SILENCE)),
        "small": (f"the first {FEW} messages: {rates}", lambda mails: at_sites(mails[:FEW], seeds)),
        "feedback": (rates, with_feedback),
        "models": (rates, of_other_models),
        "campaign": (
            "% of the campaign missed before / after two reports / % of later ham flagged",
            lambda mails: {f"seed {seed}": campaign(mails, seed) for seed in seeds},
        ),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("corpora", nargs="+", type=Path, metavar="CORPUS")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    seeds, (title, run) = range(1, args.seeds + 1), parts[args.part]
    table(title, {path.name: run(list(labelled(from_index(path), print))) for path in args.corpora})


if __name__ == "__main__":
    main()
