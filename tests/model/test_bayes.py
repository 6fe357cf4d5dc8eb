import math

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB

from filterd.model import Bernoulli, Gaussian, Multinomial

CHANCE = np.random.default_rng(1)
COUNTS = CHANCE.poisson(0.7, (90, 25)), CHANCE.integers(3, size=90)
IRIS = load_iris(return_X_y=True)
FAR_FROM_ZERO = IRIS[0] + 1e4, IRIS[1]
CASES = {
    "Laplace": (Multinomial, {}, MultinomialNB(), COUNTS),
    "Lidstone": (Multinomial, {"alpha": 0.05}, MultinomialNB(alpha=0.05), COUNTS),
    "fractional counts": (Multinomial, {}, MultinomialNB(), IRIS),
    "Bernoulli": (Bernoulli, {"alpha": 0.5}, BernoulliNB(alpha=0.5), COUNTS),
    "Gaussian": (Gaussian, {}, GaussianNB(var_smoothing=0), COUNTS),
    "Iris": (Gaussian, {}, GaussianNB(var_smoothing=0), IRIS),
    "far from zero": (Gaussian, {}, GaussianNB(var_smoothing=0), FAR_FROM_ZERO),
}
KINDS = [Multinomial, Bernoulli, Gaussian]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kept", [1, 2], ids=["all kept", "every other forgotten"])
def test_a_model_agrees_with_scikit_learn(case, kept):
    kind, options, peer, (samples, labels) = CASES[case]
    model = kind(range(3), samples.shape[1], **options)
    for sample, label in zip(samples, labels, strict=True):
        model.learn(sample, label)
    for at in range(len(samples)):
        if at % kept:
            model.forget(samples[at], labels[at])
    peer.fit(samples[::kept], labels[::kept])
    scores = [list(model.log_scores(sample).values()) for sample in samples]
    probabilities = [list(model.probabilities(sample).values()) for sample in samples]
    np.testing.assert_allclose(scores, peer.predict_joint_log_proba(samples), rtol=0, atol=1e-9)
    np.testing.assert_allclose(probabilities, peer.predict_proba(samples), rtol=0, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_model_has_no_opinion_and_an_unseen_class_no_chance(kind):
    model = kind("ab", 2)
    assert model.probabilities([1, 0]) == pytest.approx({"a": 0.5, "b": 0.5})
    model.learn([1, 0], "a")
    assert model.probabilities([0, 1]) == {"a": 1, "b": 0}


@pytest.mark.parametrize("kind", KINDS)
def test_forgetting_what_was_not_learned_is_refused_and_changes_nothing(kind):
    model = kind("ab", 2)
    model.learn([1, 0], "a")
    before = model.log_scores([1, 1])
    for sample, label in ([0, 5], "a"), ([1, 0], "b"):
        with pytest.raises(ValueError, match="has not been learned"):
            model.forget(sample, label)
    assert model.log_scores([1, 1]) == before


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: Multinomial("ab", 2).learn([1, -1], "a"), "cannot take the value -1"),
        (lambda: Bernoulli("ab", 2).log_scores([1, math.nan]), "cannot take the value nan"),
        (lambda: Gaussian("ab", 2).learn([1, math.inf], "a"), "cannot take the value inf"),
        (lambda: Gaussian("ab", 2).learn([1], "a"), "expected 2 features"),
        (lambda: Bernoulli("ab", 2).learn([1, 0], "c"), "not one of the classes"),
        (lambda: Multinomial("ab", 2, alpha=0), "alpha must be above 0"),
    ],
)
def test_bad_input_is_refused_with_its_cause(mistake, cause):
    with pytest.raises(ValueError, match=cause):
        mistake()


def test_the_gaussian_skips_missing_values_in_learning_and_in_scoring():
    model = Gaussian("ab", 3)
    for sample, label in (
        ([1, 7, 1], "a"),
        ([3, 9, 2], "a"),
        ([None, 8, 3], "a"),
        ([5, 1, None], "b"),
        ([9, 2, None], "b"),
    ):
        model.learn(sample, label)
    # Only the first feature counts: the second is missing here, and b has no value of the third.
    assert model.log_scores([2, math.nan, 50])["a"] == pytest.approx(math.log(3 / 5 / math.sqrt(2 * math.pi)))


def test_a_constant_feature_gets_the_variance_floor():
    model = Gaussian("a", 1, floor=4)
    model.learn([10], "a")
    assert model.log_scores([12])["a"] == pytest.approx(-math.log(2 * math.pi * 4) / 2 - 0.5)
