"""Mail that is refused or deferred before it is scored: at MAIL or RCPT, or for its size.

Such attempts cost their sender almost nothing. So only so many are logged and remembered, and a flood of them takes
no room from real mail in the log or on the way to the history.
"""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from filterd import log, metrics
from filterd.mail.excerpt import Excerpt, Mail
from filterd.values import UNREAD, UNSCORED, Envelope, Replier, Scored, fate_of

BURST = 1000
RATE = 20  # a second; the journal takes 10,000 lines from a service in 30 seconds, and drops the rest
MOST_NAMED = 20  # of one message's attempts


class Attempts:
    def __init__(self, remember: Callable[[Scored], None]) -> None:
        self._remember = remember
        self._allowance, self._counted = float(BURST), time.monotonic()

    def record(self, envelope: Envelope, reply: str, by: Replier, earlier: list[Scored] | None = None) -> None:
        """`earlier` collects the attempts of one transaction, for `name`."""
        fate, now = fate_of(reply), time.monotonic()
        metrics.TURNED_AWAY.inc()
        self._allowance, self._counted = min(BURST, self._allowance + (now - self._counted) * RATE), now
        if self._allowance < 1:
            return
        self._allowance -= 1
        attempt = Scored(time.time_ns(), envelope, UNREAD, UNSCORED, fate=fate, reply=reply, by=by)
        self._remember(attempt)
        if earlier is not None and len(earlier) < MOST_NAMED:
            earlier.append(attempt)
        log.event(
            "turned_away",
            door=envelope.door,
            client=envelope.client,
            sender=envelope.sender,
            recipients=",".join(envelope.recipients),
            fate=fate,
            by=by,
            reply=reply,
        )

    def name(self, attempts: Sequence[Scored], mail: Mail) -> None:
        """The message has come after all, for other recipients. Now its Subject can find those that did not get it."""
        for attempt in attempts:
            heading = replace(mail, id="", excerpt=Excerpt(mail.excerpt.header, b""))
            self._remember(replace(attempt, time=time.time_ns(), mail=heading, tries=0))
