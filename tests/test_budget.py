import pytest

from filterd import metrics
from filterd.budget import Budget, Claim, OverLimit
from filterd.config import Limits

MB = 1 << 20


def test_a_connection_that_ends_makes_room_for_another():
    budget, before = Budget(Limits(connections=2)), metrics.LIMITED.total("connections")
    assert [budget.admit(f"192.0.2.{number}") for number in range(3)] == [True, True, False]
    budget.leave("192.0.2.0")
    assert budget.admit("192.0.2.2")
    assert set(budget.clients) == {"192.0.2.1", "192.0.2.2"}
    assert metrics.LIMITED.total("connections") == before + 1


@pytest.mark.parametrize(
    ("first", "second", "admitted"),
    [
        ("192.0.2.1", "192.0.2.1", False),
        ("192.0.2.1", "::ffff:192.0.2.1", False),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2", True),
        ("2001:db8::1", "2001:db8::2", False),
        ("2001:db8::1", "2001:db8:0:1::1", True),
        ("127.0.0.1", "127.0.0.1", True),
        ("::1", "::1", True),
        ("", "", True),
    ],
)
def test_each_other_host_has_its_own_share_of_connections(first, second, admitted):
    budget = Budget(Limits(connections_per_client=1))
    assert (budget.admit(first), budget.admit(second)) == (True, admitted)


def test_a_message_may_reach_the_size_limit_but_not_pass_it():
    claim = Claim(Budget(Limits(message_size=100)))
    claim.grow(100)
    with pytest.raises(OverLimit, match="message_size"):
        claim.grow(1)


def test_the_last_quarter_of_the_budget_is_for_small_messages():
    budget = Budget(Limits(message_size=4 * MB, buffered=8 * MB))
    large = [Claim(budget), Claim(budget)]
    for claim in large:
        claim.grow(3 * MB)
    with pytest.raises(OverLimit, match="buffered"):
        large[0].grow(1)
    Claim(budget).grow(MB)
    Claim(budget).grow(MB)
    with pytest.raises(OverLimit, match="buffered"):
        Claim(budget).grow(1)
    large[0].release()
    large[0].release()
    assert budget.buffered == 5 * MB
