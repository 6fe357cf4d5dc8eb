"""Where the reader is: a search, a position in its results, and perhaps one open message.

Every link and redirect is made from a View, so none can lead to another site.
"""

from collections.abc import Mapping
from typing import Annotated, Literal, Self
from urllib.parse import urlencode

import msgspec

from filterd.control.requests import Search
from filterd.errors import FilterdError

ROWS = 50


class View(msgspec.Struct, frozen=True, omit_defaults=True):
    q: Annotated[str, msgspec.Meta(max_length=500)] = ""
    field: Literal["text", "sender", "recipient", "subject", "message_id"] = "text"
    verdict: Literal["unsure", "spam", "ham"] | None = None
    start: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 0  # of the list's page, or of the open message
    id: Annotated[str, msgspec.Meta(pattern=r"\A\w{0,64}\Z")] = ""
    time: Annotated[int, msgspec.Meta(ge=0)] = 0  # tells apart the deliveries of one message

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> Self:
        """A value that was pasted may bring a line end or an invisible character with it."""
        clean = {key: "".join(filter(str.isprintable, " ".join(value.split()))) for key, value in query.items()}
        try:
            return msgspec.convert({key: value for key, value in clean.items() if value}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise FilterdError(f"this address is not one of the review page's: {error}") from None

    def url(self, page: str = "./", **changes: object) -> str:
        """Relative, so that the page also works under a path of a web server in front."""
        query = urlencode(msgspec.to_builtins(msgspec.structs.replace(self, **changes)))
        return f"{page}?{query}" if query else page

    def list_url(self) -> str:
        """The page of the list that has the open message."""
        return self.url(id="", time=0, start=self.start - self.start % ROWS)

    def search(self, offset: int, limit: int) -> Search:
        return msgspec.structs.replace(Search(verdict=self.verdict, limit=limit, offset=offset), **{self.field: self.q})
