from filterd.model.calibration import calibrate
from filterd.model.counts import Counts
from filterd.model.tuning import threshold
from filterd.values import UNIT


def test_no_evidence_is_an_even_chance_and_far_from_spam():
    probability, score = calibrate(0, Counts())
    assert probability == 0.5
    assert score < 2.5


def test_the_threshold_scores_five(trained):
    assert calibrate(trained.standing.threshold, trained)[1] == 5


def test_extreme_evidence_is_still_a_probability(trained):
    assert [calibrate(evidence, trained)[0] for evidence in (-1e6, 1e6)] == [0, 1]


def test_the_threshold_relaxes_as_ham_becomes_known_and_stays_above_zero():
    levels = [threshold([n, n], [n * UNIT // 100, n * UNIT // 2]) for n in (10, 100, 1000, 500_000)]
    assert levels == sorted(levels, reverse=True)
    assert levels[-1] > 0


def test_the_threshold_is_stricter_where_ham_comes_near_the_boundary():
    assert threshold([1000, 1000], [200 * UNIT, 200 * UNIT]) > threshold([1000, 1000], [20 * UNIT, 200 * UNIT])


def test_the_threshold_is_stricter_while_spam_outnumbers_a_little_ham():
    assert threshold([20, 1000], [10 * UNIT, 120 * UNIT]) > threshold([20, 20], [10 * UNIT, 10 * UNIT]) + 1
