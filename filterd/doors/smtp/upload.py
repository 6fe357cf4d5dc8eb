"""A message as it comes in. Past a limit, its memory is given back and the rest is read and dropped."""

import asyncio
import io

from filterd.budget import SMTP_REPLIES, Claim, OverLimit
from filterd.doors.smtp.data import DataReader


class Upload:
    def __init__(self, claim: Claim, ended: asyncio.Future[bool]) -> None:
        self.claim = claim
        self.ended = ended  # true at the final dot, and false if the client left before it
        self.reader = DataReader()
        self.message = io.BytesIO()  # its getvalue gives bytes without a copy
        self.size = 0  # of all that has come, kept or not
        self.refusal = ""  # the reply, if the message is past a limit
        claim.on_evict = self._refuse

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
            self._refuse(error)
        else:
            self.message.write(part)

    def _refuse(self, error: OverLimit) -> None:
        self.refusal = SMTP_REPLIES[error.limit]
        self.message.close()
        self.claim.release()

    def _end(self, *, is_whole: bool) -> None:
        self.claim.on_evict = None
        if not self.ended.done():
            self.ended.set_result(is_whole)
