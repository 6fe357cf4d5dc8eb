"""A message as it comes in. Past a limit, its memory is given back and the rest is read and dropped.

When memory is short, an ordinary message takes that of the largest unfinished one. Otherwise one client could stop all
mail, by filling the budget with messages that it never ends.
"""

import asyncio
import io

from filterd.budget import ORDINARY, SMTP_REPLIES, Claim, OverLimit
from filterd.doors.smtp.data import DataReader


class Upload:
    def __init__(self, claim: Claim, ended: asyncio.Future[bool], unfinished: set["Upload"]) -> None:
        self.claim = claim
        self.ended = ended  # true at the final dot, and false if the client left before it
        self.reader = DataReader()
        self.message = io.BytesIO()  # its getvalue gives bytes without a copy
        self.size = 0  # of all that has come, kept or not
        self.refusal = ""  # the reply, if the message is past a limit
        self._unfinished = unfinished
        unfinished.add(self)

    def feed(self, data: bytes) -> bytes | None:
        """Once the message has ended, this returns what followed it."""
        self.size += len(data)
        part = self.reader.feed(data)
        if not self.refusal:
            self._keep(part)
        if self.reader.rest is not None:
            self._end(is_whole=True)
        return self.reader.rest

    def abandon(self) -> None:
        self.message.close()
        self._end(is_whole=False)

    def _keep(self, part: bytes) -> None:
        try:
            self.claim.grow(len(part))
        except OverLimit as error:
            size = self.claim.size + len(part)
            largest = max(self._unfinished, key=lambda upload: upload.claim.size)
            if error.limit == "buffered" and size <= ORDINARY and size < largest.claim.size:
                largest._refuse(error.limit)
                self._keep(part)
            else:
                self._refuse(error.limit)
        else:
            self.message.write(part)

    def _refuse(self, limit: str) -> None:
        self.refusal = SMTP_REPLIES[limit]
        self.message.close()
        self.claim.release()

    def _end(self, *, is_whole: bool) -> None:
        self._unfinished.discard(self)
        if not self.ended.done():
            self.ended.set_result(is_whole)
