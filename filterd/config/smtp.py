"""The settings of the SMTP and LMTP door."""

from typing import Annotated

from filterd.config.types import Address, Section, doc


class Smtp(Section):
    """The proxy."""

    listen: Annotated[Address, doc("Where mail comes in.")] = Address("127.0.0.1:10025")
    relay: Annotated[Address, doc("The mail server that it goes on to.")] = Address("127.0.0.1:10026")
