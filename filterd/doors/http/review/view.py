"""Where the reader is: a search, a place in its results, and perhaps one open message.

Every link and redirect is made from a View, so none can lead to another site.
"""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlencode

import msgspec

from filterd.control.requests import Search
from filterd.errors import FilterdError
from filterd.values import Fate

ROWS = 50
Time = Annotated[int, msgspec.Meta(ge=0, lt=2**63 - 1)]
YEARS = range(1971, 2262)  # that a Time can hold


class View(msgspec.Struct, frozen=True, omit_defaults=True):
    q: Annotated[str, msgspec.Meta(max_length=1000)] = ""
    field: Literal["text", "sender", "recipient", "subject", "message_id"] = "text"
    verdict: Literal["unsure", "spam", "ham"] | None = None
    fate: Fate | None = None
    trial: bool = False  # only the disagreements with the filter in charge
    since: date | None = None
    until: date | None = None  # the last day that is shown
    below: Time = 0  # the list's page begins below the row of this time
    id: str = ""
    time: Time = 0  # of the open message, or of a row that the list must show

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> Self:
        """A value that was pasted may bring a line end or an invisible character with it."""
        clean = {key: "".join(filter(str.isprintable, " ".join(value.split()))) for key, value in query.items()}
        given = {key: value for key, value in clean.items() if value}
        for key, value in given.items():
            try:
                msgspec.convert({key: value}, cls, strict=False)
            except msgspec.ValidationError:
                raise FilterdError(f"the link is damaged: the page cannot use what follows “{key}=” in it") from None
        return msgspec.convert(given, cls, strict=False)

    def url(self, page: str = "./", **changes: object) -> str:
        """Relative, so that the page also works under a path of a web server in front."""
        query = urlencode(msgspec.to_builtins(msgspec.structs.replace(self, **changes)))
        return f"{page}?{query}" if query else page

    @property
    def is_filtered(self) -> bool:
        return any([self.q, self.verdict, self.fate, self.trial, self.since, self.until])

    def search(self, **place: Any) -> Search:
        days = {"since": _midnight(self.since, 0), "until": _midnight(self.until, 1)}
        return Search(
            verdict=self.verdict, fate=self.fate, disputed=self.trial, **{self.field: self.q, **days, **place}
        )


def _midnight(day: date | None, days_later: int) -> int | None:
    """In the daemon's time zone."""
    if not day:
        return None
    day = min(max(day, date(YEARS[0], 1, 1)), date(YEARS[-1], 1, 1)) + timedelta(days_later)
    return int(datetime(day.year, day.month, day.day).timestamp()) * 10**9
