import pytest

from filterd.evaluation.stream import Judgement, replay

STREAM = [(number % 2 == 1, number) for number in range(4200)]  # the odd ones are spam


class AlwaysHam:
    def __init__(self):
        self.last_judged, self.reports = None, []

    def judge(self, number):
        self.last_judged = number
        return Judgement(-1, 0, False)

    def learn(self, number, is_spam):
        self.reports.append((number, is_spam, self.last_judged))


def test_full_feedback_scores_each_message_and_then_learns_it():
    run = replay(STREAM, model := AlwaysHam(), "full")
    assert model.reports == [(number, is_spam, number) for is_spam, number in STREAM]
    assert run.is_spam.tolist() == [is_spam for is_spam, _ in STREAM]


def test_noisy_feedback_flips_one_label_in_twenty_and_measures_by_the_true_ones():
    run = replay(STREAM, model := AlwaysHam(), "noisy")
    assert sum(is_spam != number % 2 for number, is_spam, _ in model.reports) == pytest.approx(210, rel=0.15)
    assert run.is_spam.tolist() == [is_spam for is_spam, _ in STREAM]


def test_after_an_import_half_of_the_mistakes_and_a_little_ham_are_reported_late():
    run = replay(STREAM, model := AlwaysHam(), "mistakes")
    imported, reported = model.reports[:200], model.reports[200:]
    assert imported == [(number, is_spam, None) for is_spam, number in STREAM[:200]]
    assert len(run.is_spam) == 4000
    assert all(is_spam and last_judged == number + 49 for number, is_spam, last_judged in reported)
    assert sum(number % 2 for number, _, _ in reported) == pytest.approx(1000, rel=0.1)
    assert 3 <= sum(number % 2 == 0 for number, _, _ in reported) <= 20
