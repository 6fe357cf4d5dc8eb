"""Random reports, imports and take-backs, against the rule as the manual gives it."""

import random

import pytest

from filterd.control.requests import Forget, ForgetReports, Selection
from filterd.errors import Refused
from filterd.mail.read import read
from filterd.values import ADMIN, LABELS, Rank, Reporter, user
from tests.support.host import replayed
from tests.support.mail import message

PEOPLE = [ADMIN, *map(user, ["ann", "bob", "cy"])]
IMPORTS = [Reporter(name, Rank.IMPORT) for name in ("first", "second")]
MAIL = [message("now here"), message("nowhere"), message("another")]  # the first two are twins


class Model:
    """What each reporter last said of one id, in the order of saying."""

    def __init__(self):
        self.said = {}

    def counting(self, highest=Rank.ADMIN):
        reporters = [reporter for reporter in reversed(self.said) if reporter.rank <= highest]
        return self.said.get(max(reporters, key=lambda reporter: reporter.rank, default=None))

    def say(self, reporter, word):
        if not (reporter.rank == Rank.IMPORT and word == self.counting(Rank.IMPORT)):
            self.said.pop(reporter, None)
            self.said[reporter] = word


@pytest.mark.parametrize("seed", range(3))
def test_the_latest_report_of_the_highest_rank_counts_with_the_text_that_its_reporter_saw(host, seed):
    chance, models = random.Random(seed), {read(raw).id: Model() for raw in MAIL}
    for step in chance.choices(["report", "import", "take back", "forget", "selected"], [10, 4, 8, 1, 1], k=200):
        raw, label, reporter = chance.choice(MAIL), chance.choice(LABELS), chance.choice(PEOPLE)
        mail = read(raw)
        model, word = models[mail.id], (label, mail.excerpt)
        before = model.counting()
        if step == "report" and reporter != ADMIN and model.said.get(ADMIN, word)[0] != label:
            with pytest.raises(Refused):
                host.report(raw, label, reporter)
        elif step == "report":
            model.say(reporter, word)
            assert host.report(raw, label, reporter).changed == (model.counting() != before)
        elif step == "import":
            model.say(reporter := chance.choice(IMPORTS), word)
            assert host.import_([(raw, label)], reporter.name)[0].changed == (model.counting() != before)
        elif step == "take back":
            receipt = host.ask(Forget(mail.id, reporter, own_only=True))
            assert receipt.changed == bool(model.said.pop(reporter, None))
            assert receipt.label == (model.counting() or [None])[0]
        elif step == "forget":
            model.said.clear()
            assert host.forget(raw).changed == bool(before)
        else:
            reporter = chance.choice(PEOPLE + IMPORTS)
            host.ask(ForgetReports(Selection(reporter=reporter.name)))
            for each in models.values():
                each.said.pop(reporter, None)
        live = {entry.report.id: entry for entry in host.ledger.live(host.ledger.head())}
        for id, each in models.items():
            entry = live.get(id)
            assert (entry and (entry.report.label, entry.excerpt)) == each.counting()
            assert {report.reporter for report in (entry.reports if entry else [])} == set(each.said)
    assert host.fingerprint() == replayed(host.ledger)
