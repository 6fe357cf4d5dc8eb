import asyncio
import time
from unittest.mock import Mock

from filterd.worker import throttle as throttle
from filterd.worker.budget import ORDINARY
from filterd.worker.throttle import FULL_READ, Throttle


def test_large_messages_take_turns_and_ordinary_ones_do_not_wait():
    moved, turns = [], Throttle()

    async def move(name, size):
        for _ in range(3):
            await turns.turn(size)
            moved.append(name)

    async def main():
        await asyncio.gather(move("a", ORDINARY + 1), move("b", ORDINARY + 1), move("-", ORDINARY))

    asyncio.run(main())
    assert "".join(moved) == "---ababab"


def test_turns_are_spaced_only_while_small_mail_flows(monkeypatch):
    monkeypatch.setattr(throttle, "SPACING", 3600)
    monkeypatch.setattr(throttle, "QUIET_PERIOD", 60)

    async def gets_its_turn(last_small):
        turns = Throttle()
        turns.last_small = last_small
        turn = asyncio.create_task(turns.turn(ORDINARY + 1))
        for _ in range(10):
            await asyncio.sleep(0)
        return turn.done()

    assert asyncio.run(gets_its_turn(time.perf_counter() - 61))
    assert not asyncio.run(gets_its_turn(time.perf_counter()))


def test_a_socket_is_read_again_at_its_turn_unless_it_has_closed():
    async def calls(closes):
        turns, transport = Throttle(), Mock(**{"is_closing.side_effect": [False, closes]})
        turns.after_reading(bytes(FULL_READ + 1), ORDINARY + 1, transport)
        await turns.turn(ORDINARY + 1)
        return transport.pause_reading.call_count, transport.resume_reading.call_count

    assert asyncio.run(calls(closes=False)) == (1, 1)
    assert asyncio.run(calls(closes=True)) == (1, 0)
