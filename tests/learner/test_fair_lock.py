import threading

import pytest

from filterd.errors import Unavailable
from filterd.learner.fair_lock import FairLock
from tests.support.programs import eventually


def test_a_job_that_lets_go_waits_for_all_who_came_meanwhile():
    lock, order = FairLock(), []

    def report(number):
        with lock.take():
            order.append(number)

    with lock.take():
        for number in range(5):
            threading.Thread(target=report, args=[number]).start()
            eventually(lambda number=number: len(lock._queue) == number + 2)
    report("next page")
    assert order == [0, 1, 2, 3, 4, "next page"]


def test_whoever_times_out_is_told_to_try_again_and_holds_nobody_up():
    lock = FairLock()
    with lock.take(), pytest.raises(Unavailable), lock.take(0.01):
        pass
    with lock.take(0):
        pass
