import numpy as np
import pytest

from filterd.model.calibration import Calibration, calibration
from filterd.model.counts import Counts


def drawn(mean, spread, size, seed=1):
    return np.random.default_rng(seed).normal(mean, spread, size).tolist()


SPAM = drawn(1.8, 0.6, 500)


def test_no_evidence_is_an_even_chance_and_not_spam():
    probability, score = Counts().calibrate(0)
    assert probability == 0.5
    assert score < 5


def test_the_threshold_scores_five(trained):
    assert trained.calibrate(trained.threshold)[1] == 5


def test_extreme_evidence_is_still_a_probability(trained):
    assert [trained.calibrate(evidence)[0] for evidence in (-1e6, 1e6)] == [0, 1]


@pytest.mark.parametrize(("mean", "spread"), [(-3, 0.5), (-2, 0.9), (-1, 0.7), (-0.5, 0.4)])
def test_the_threshold_holds_the_share_of_ham_flagged_wherever_the_ham_lies(mean, spread):
    threshold = calibration(drawn(mean, spread, 1000), SPAM, []).threshold
    assert np.mean(np.array(drawn(mean, spread, 100_000, seed=2)) >= threshold) < 0.003
    assert np.mean(np.array(SPAM) >= threshold) > 0.7


def test_the_threshold_relaxes_as_ham_becomes_known():
    levels = [calibration(np.linspace(-2, -0.3, size).tolist(), SPAM, []).threshold for size in (10, 100, 1000)]
    assert levels[0] > levels[1] > levels[2]


def test_mail_of_which_nothing_is_known_is_under_every_threshold():
    assert calibration(drawn(-9, 0.1, 1000), drawn(-3, 0.1, 1000), []).threshold > 0


def test_spam_in_an_imported_inbox_does_not_push_the_threshold_past_the_spam():
    assert calibration(drawn(-2, 0.7, 950) + drawn(1.8, 0.4, 50), SPAM, []).threshold < 1.5


def test_ham_that_the_model_chose_itself_does_not_hide_the_worst_ham():
    easy, hard = drawn(-3, 0.5, 5000), drawn(-1.5, 0.9, 500)
    assert calibration([], SPAM, [], easy).threshold > 0.5
    threshold = calibration(hard, SPAM, [], easy).threshold
    assert np.mean(np.array(drawn(-1.5, 0.9, 100_000, seed=2)) >= threshold) < 0.004


def test_too_little_mail_leaves_the_default():
    assert calibration([-2.0] * 9, SPAM, []) == calibration([-2.0] * 99, [], []) == Calibration()
