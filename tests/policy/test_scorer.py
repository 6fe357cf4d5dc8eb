import asyncio

import msgspec
import pytest

from filterd import metrics
from filterd.config import Settings
from filterd.mail.read import read
from filterd.model.counts import Counts
from filterd.policy.scorer import Scorer
from filterd.values import Envelope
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


def test_an_empty_model_suspects_nothing():
    assert [scorer().check(read(raw)).verdict for raw in (ham(), spam())] == ["ham", "ham"]


def test_a_list_overrules_the_model_and_the_explanation_names_the_entry(trained):
    explanation = scorer(trained, lists={"block": {"domains": ["example.org"]}}).explain(read(ham()))
    assert (explanation.verdict, explanation.listed) == ("spam", "block.domains: example.org")
    assert sum(clue.evidence for clue in explanation.clues) == pytest.approx(explanation.evidence, abs=1e-4)
    assert explanation.evidence < 0


def test_after_a_fault_in_scoring_the_message_passes_marked_and_counted(capfd):
    core = Core(Settings(), Counts(), learner=None)
    core._scorer.counts = None
    before = metrics.MESSAGES.total("smtp", "unscored")
    decision = asyncio.run(core.check(spam(), Envelope("smtp")))
    assert decision.header() == b"X-Filterd: unscored\r\n"
    assert metrics.MESSAGES.total("smtp", "unscored") == before + 1
    assert capfd.readouterr().err.startswith("fault ")
