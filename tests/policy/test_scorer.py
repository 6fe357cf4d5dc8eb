import asyncio

import msgspec
import pytest

from filterd import metrics
from filterd.config import Settings
from filterd.mail.read import read
from filterd.model.counts import Counts
from filterd.policy.scorer import Scorer
from filterd.values import Envelope, Result, Scored
from filterd.worker.core import Core
from tests.support.host import Host
from tests.support.mail import ham, spam


def scorer(counts=None, **settings):
    return Scorer(msgspec.convert(settings, Settings, dec_hook=lambda kind, value: kind(value)), counts or Counts())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return Host(tmp_path_factory.mktemp("state")).train().counts


def test_a_trained_model_tells_spam_from_ham(trained):
    assert [scorer(trained).check(read(raw)).verdict for raw in (ham(), spam())] == ["ham", "spam"]
    assert scorer(trained, thresholds={"spam": 99}).check(read(spam())).verdict == "unsure"


def test_a_cold_model_flags_nothing_whatever_its_evidence(tmp_path):
    host = Host(tmp_path).train(3)
    result = scorer(host.counts, thresholds={"spam": 1}).judge("id", 50.0)
    assert (result.verdict != "spam", result.score, result.evidence) == (True, 0.9, 50.0)


def test_a_list_overrules_the_model_and_the_explanation_names_the_entry(trained):
    explanation = scorer(trained, lists={"block": {"domains": ["example.org"]}}).explain(read(ham()))
    assert (explanation.verdict, explanation.listed) == ("spam", "block.domains: example.org")
    assert sum(clue.evidence for clue in explanation.clues) == pytest.approx(explanation.evidence, abs=1e-4)
    assert explanation.evidence < 0


def test_the_verdict_headers():
    flagged, passed = Result("abc", "spam", 0.99812, 2.0, 7.1), Result("abc", "ham", 0.01, -2.0, -3.0)
    own = b"X-Filterd: spam; probability=0.9981; id=abc\r\n"
    assert scorer().header(flagged) == (
        b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=7.1 required=5.0\r\nX-Spam-Level: *******\r\n" + own
    )
    assert scorer().fields(passed)[:2] == [("X-Spam-Status", "No, score=-3.0 required=5.0"), ("X-Spam-Level", "")]
    assert scorer(action="observe").header(flagged) == own


@pytest.mark.parametrize(
    ("action", "score", "recipient", "rejected"),
    [
        ("reject", 10, "reader@example.com", True),
        ("reject", 9.9, "reader@example.com", False),
        ("headers", 50, "reader@example.com", False),
        ("reject", 50, "Postmaster", False),
        ("reject", 50, "abuse@example.com", False),
    ],
)
def test_only_clear_spam_is_rejected_and_only_on_request(action, score, recipient, rejected):
    scored = Scored(0, Envelope("smtp", recipients=(recipient,)), read(spam()), Result("id", "spam", 1, 1, score))
    assert scorer(action=action).rejects(scored) == rejected


def test_after_a_fault_in_scoring_the_message_passes_marked_and_counted(capfd):
    core = Core(Settings(), Counts(), learner=None)
    core.scorer.counts = None
    before = metrics.MESSAGES.total("smtp", "unscored")
    scored = asyncio.run(core.check(spam(), Envelope("smtp")))
    assert core.scorer.header(scored.result) == b"X-Filterd: unscored\r\n"
    assert metrics.MESSAGES.total("smtp", "unscored") == before + 1
    assert capfd.readouterr().err.startswith("fault ")
