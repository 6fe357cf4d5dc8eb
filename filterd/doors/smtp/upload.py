"""A message as it comes in. Past a limit, its memory is given back and the rest is read and dropped."""

from filterd.doors.smtp.data import DataReader
from filterd.worker.budget import SMTP_REPLIES, OverLimit, Reservation


class Upload:
    def __init__(self, reservation: Reservation) -> None:
        self.reservation = reservation
        self.reader = DataReader()
        self.size = 0  # of all that has come, kept or not
        self.refusal = ""  # the reply, if the message is past a limit
        reservation.on_evict = self._refuse

    def feed(self, data: bytes) -> bytes | None:
        """Once the message has ended, this returns what followed it."""
        self.size += len(data)
        part = self.reader.feed(data)
        if not self.refusal:
            try:
                self.reservation.write(part)
            except OverLimit as error:
                self._refuse(error)
        if self.reader.rest is not None:
            self.reservation.on_evict = None
        return self.reader.rest

    def _refuse(self, error: OverLimit) -> None:
        self.refusal = SMTP_REPLIES[error.limit]
        self.reservation.release()
