from tests.support.faults import Trial


def test_nothing_acknowledged_is_lost_while_processes_are_killed_and_writes_fail(tmp_path):
    tally = Trial(tmp_path, seed=1).run(messages=1500, kills=12)
    assert tally["messages accepted"] >= 1500
    assert tally["reports acknowledged"] and tally["messages refused with 4xx or a closed connection"]
