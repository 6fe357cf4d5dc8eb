"""A message as it comes in. Past a limit, its memory is given back and the rest is read and dropped."""

import asyncio
import io

from filterd.budget import Claim, OverLimit
from filterd.doors.smtp.data import DataReader

OVER_LIMIT = {
    "message_size": "552 5.3.4 The message is too large",
    "buffered": "452 4.3.1 Too much mail at once; try again later",
}


class Upload:
    def __init__(self, claim: Claim, ended: asyncio.Future[bool]) -> None:
        self.claim = claim
        self.ended = ended  # true at the final dot, and false if the client left before it
        self.reader = DataReader()
        self.message = io.BytesIO()  # its getvalue gives bytes without a copy
        self.refusal = ""  # the reply, if the message is past a limit

    def feed(self, data: bytes) -> bytes | None:
        """Once the message has ended, this returns what followed it."""
        part = self.reader.feed(data)
        if not self.refusal:
            try:
                self.claim.grow(len(part))
                self.message.write(part)
            except OverLimit as error:
                self.refusal = OVER_LIMIT[error.limit]
                self.message.close()
                self.claim.release()
        if self.reader.rest is not None and not self.ended.done():
            self.ended.set_result(True)
        return self.reader.rest

    def abandon(self) -> None:
        self.message.close()
        if not self.ended.done():
            self.ended.set_result(False)
