"""One worker's connections and buffered mail, shared by all of its doors. Each refusal is counted here.

Only bytes that have come are counted. When memory is short, it is taken from unfinished uploads, whatever their door:
any message takes it from those that have stalled, and an ordinary one from the others too. Otherwise one client could
stop all mail, by filling the budget with messages that it never ends. A quarter of the budget is kept for ordinary
mail, and within that quarter no upload gives way to a large message.
"""

import ctypes
import io
import time
from collections import Counter
from collections.abc import Callable
from ipaddress import IPv6Address, IPv6Network

from filterd import metrics
from filterd.config import Limits

ORDINARY = 1 << 20  # a message up to this size is ordinary mail, and comes first when memory is short
ORDINARY_SHARE = 0.25  # of `limits.buffered`
SLOWEST, SLACK = 256 * 1024, 1  # an upload has stalled once it is this many seconds behind this many bytes a second
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # malloc.h
EXEMPT = ("", "127.0.0.1", "::1", "::ffff:127.0.0.1")  # a local mail server speaks for all of its clients
SMTP_REPLIES = {
    "message_size": "552 5.3.4 The message is too large",
    "buffered": "452 4.3.1 Too much mail at once; try again later",
}


class Budget:
    def __init__(self, limits: Limits) -> None:
        _map_large_buffers()
        self.limits = limits
        self.clients: Counter[str] = Counter()
        self.connections = 0
        self.doors: Counter[str] = Counter()  # the connections of each
        self.buffered = 0
        self.reservations: set[Reservation] = set()  # those that hold memory

    def admit(self, client: str, door: str) -> bool:
        """Count a new connection from an address, or refuse it. Call `leave` when an admitted one ends."""
        # Each door can always have a tenth, so that the clients of another cannot shut it.
        if self.connections >= self.limits.connections and self.doors[door] >= self.limits.connections // 10:
            metrics.LIMITED.inc("connections")
            return False
        site = _site(client)
        if client not in EXEMPT and self.clients[site] >= self.limits.connections_per_client:
            metrics.LIMITED.inc("connections_per_client")
            return False
        self.clients[site] += 1
        self.doors[door] += 1
        self.connections += 1
        metrics.CONNECTIONS.set(self.connections)
        return True

    def leave(self, client: str, door: str) -> None:
        site = _site(client)
        self.clients[site] -= 1
        if not self.clients[site]:
            del self.clients[site]
        self.doors[door] -= 1
        self.connections -= 1
        metrics.CONNECTIONS.set(self.connections)


def _map_large_buffers() -> None:
    """Have glibc give each large buffer its own mapping, which grows without a copy and is returned when freed.

    Left alone, it moves them to the heap after the first. In bench/crowd.py, 192 MiB of mail then took 300 MiB.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, ORDINARY)
        mallopt(M_TRIM_THRESHOLD, 2 * ORDINARY)  # the ratio that glibc keeps by itself


def _site(client: str) -> str:
    """One IPv6 host has a whole /64 to choose its address from (RFC 4291 2.5.1, RFC 8981)."""
    if ":" not in client or client in EXEMPT:
        return client
    address = IPv6Address(client)
    return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))


class OverLimit(Exception):
    """`message_size` is for good; `buffered` may pass if the client tries again."""

    def __init__(self, limit: str) -> None:
        super().__init__(limit)
        self.limit = limit
        metrics.LIMITED.inc(limit)


class Reservation:
    """One message as it comes in, and its share of the budget. Call `release` when the message is let go.

    While a door waits for its client, it sets `on_evict`. That is called if the memory has gone to another message, and
    must see that the client is told to try again.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.size = 0
        self._content = io.BytesIO()
        self.on_evict: Callable[[OverLimit], None] | None = None
        self._stalls_at = 0.0

    def write(self, data: bytes) -> None:
        """Keep the next bytes, or raise OverLimit."""
        self.grow(len(data))
        self._content.write(data)

    def take(self) -> bytes:
        """Hand over what was written, without a copy. It still counts until the release."""
        content, self._content = self._content, io.BytesIO()
        return content.getvalue()

    def grow(self, more: int) -> None:
        budget, size, now = self.budget, self.size + more, time.monotonic()
        if size > budget.limits.message_size:
            raise OverLimit("message_size")
        # Large messages leave a quarter free, so that ordinary mail flows however many of them come.
        lacking = budget.buffered + more - budget.limits.buffered * (1 - ORDINARY_SHARE if size > ORDINARY else 1)
        if lacking > 0:
            self._make_room(lacking, now, is_ordinary=size <= ORDINARY)
        self._stalls_at = min(self._stalls_at + more / SLOWEST, now + SLACK) if self.size else now + SLACK
        self.size = size
        budget.reservations.add(self)
        budget.buffered += more
        metrics.BUFFERED.set(budget.buffered)

    def release(self) -> None:
        self.budget.reservations.discard(self)
        self.budget.buffered -= self.size
        self.size, self._content = 0, io.BytesIO()
        metrics.BUFFERED.set(self.budget.buffered)

    def _make_room(self, lacking: float, now: float, *, is_ordinary: bool) -> None:
        """Evict the stalled before the others, and the largest first. If that would not be enough, evict none."""
        others = [each for each in self.budget.reservations - {self} if each.on_evict]
        if not is_ordinary:
            held = sum(each.size for each in others if each.size <= ORDINARY)
            spared = ORDINARY if held <= self.budget.limits.buffered * ORDINARY_SHARE else 0
            others = [each for each in others if each._stalls_at < now and each.size > spared]
        if sum(each.size for each in others) < lacking:
            raise OverLimit("buffered")
        for other in sorted(others, key=lambda each: (each._stalls_at >= now, -each.size)):
            if lacking > 0 and other.on_evict:
                lacking -= other.size
                other.release()
                other.on_evict(OverLimit("buffered"))
