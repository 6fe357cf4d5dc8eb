import threading

import pytest

from filterd.errors import Unavailable
from filterd.learner.fair_lock import FairLock
from tests.support.programs import eventually


def test_a_job_that_lets_go_waits_for_all_who_came_meanwhile():
    turns, order = FairLock(), []

    def report(number):
        with turns.take():
            order.append(number)

    with turns.take():
        for number in range(5):
            threading.Thread(target=report, args=[number]).start()
            eventually(lambda number=number: len(turns._queue) == number + 2)
    report("next page")
    assert order == [0, 1, 2, 3, 4, "next page"]


def test_whoever_runs_out_of_patience_is_told_to_try_again_and_holds_nobody_up():
    turns = FairLock()
    with turns.take(), pytest.raises(Unavailable), turns.take(0.01):
        pass
    with turns.take(0):
        pass
