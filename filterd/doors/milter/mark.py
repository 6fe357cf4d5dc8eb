"""A second milter, which the mail server asks first. It marks the top of the header as the message arrived.

The main milter can then tell what the milters between the two have added from what the sender wrote. It removes the
mark with the other verdict fields.
"""

from typing import Any

from filterd.doors.milter import Milter, frames
from filterd.doors.milter.session import MARK, NO_CONTENT, Message


class Marker(Milter):
    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.session.leave_out |= NO_CONTENT

    async def _respond(self, message: Message) -> bytes:
        if message.is_authenticated:
            return frames.CONTINUE
        # Some milters, such as Rspamd, insert below the first field, which they take for Received. So one goes above.
        return frames.insertion("X-Filterd", MARK) + frames.insertion("X-Filterd", "unscored") + frames.CONTINUE


serve = Marker.serve
