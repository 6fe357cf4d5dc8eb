"""The settings of a trial beside another filter."""

import re
from typing import Annotated, Literal

from filterd.config.types import Section, doc

Filter = Literal["rspamd", "spamassassin", "amavis", "bogofilter"]

NAMES = {"rspamd": "Rspamd", "spamassassin": "SpamAssassin", "amavis": "amavis", "bogofilter": "Bogofilter"}


class Trial(Section):
    """The filter that is in charge during [a trial](moving.md#the-trial), with `action: observe`."""

    filter: Annotated[
        Filter | None, doc("Only this filter's field is read. If none is named, a sender can forge a spam verdict.")
    ] = None
    field: Annotated[str, doc("The field with its verdict, if not the [usual one](moving.md#whose-verdict).")] = ""

    @property
    def name(self) -> str:
        return NAMES.get(self.filter or "", "the other filter")

    def __post_init__(self) -> None:
        # Only such fields are kept out of the excerpt. Any other would give the verdict away to the model.
        if self.field and not re.fullmatch(r"(?ai)[\w-]*(spam|junk)[\w-]*|x-bogosity", self.field):
            raise ValueError("field: expected the name of a header field that has `spam` or `junk` in it")
