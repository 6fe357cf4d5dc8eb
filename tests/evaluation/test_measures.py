import numpy as np
import pytest
from sklearn import metrics

from filterd.evaluation.measures import measure
from filterd.evaluation.stream import Run


def test_the_measures_agree_with_scikit_learn_when_scores_tie():
    chance = np.random.default_rng(1)
    is_spam = chance.random(5000) < 0.3
    evidence = (chance.normal(size=5000) + 3 * is_spam - 1.5).round(1)
    flagged = evidence > 0.4
    found = measure(Run(is_spam, evidence, flagged * 1.0, flagged, np.ones(5000, bool)))
    confusion = [[found.ham_passed, found.ham_flagged], [found.spam_missed, found.spam_caught]]
    assert confusion == metrics.confusion_matrix(is_spam, flagged).tolist()
    peers = metrics.accuracy_score, metrics.precision_score, metrics.recall_score, metrics.f1_score
    assert [found.accuracy, found.precision, found.recall, found.f1] == pytest.approx(
        [f(is_spam, flagged) for f in peers]
    )
    assert found.one_minus_roca_percent == pytest.approx(100 - 100 * metrics.roc_auc_score(is_spam, evidence))
    lost, caught, _ = metrics.roc_curve(is_spam, evidence, drop_intermediate=False)
    assert found.caught_at_one_in_1000 == pytest.approx(caught[lost <= 0.001].max())


def test_the_calibration_error_is_the_mean_gap_between_promise_and_outcome():
    is_spam, probability = np.array([0, 0, 0, 1, 1], bool), np.array([0.05, 0.05, 0.05, 0.05, 1])
    found = measure(Run(is_spam, probability, probability, np.zeros(5, bool), np.arange(5) > 3))
    assert found.calibration_error == pytest.approx(4 / 5 * (0.25 - 0.05))
    assert (found.precision, found.f1, found.spam_before_ready) == (0, 0, 1)
