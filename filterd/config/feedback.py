"""The settings of the routes by which users' reports come in."""

from typing import Annotated

from filterd.config.types import Mailbox, Section, doc


class Feedback(Section):
    """How users' reports reach filterd."""

    spam_addresses: Annotated[
        tuple[Mailbox, ...], doc("Secret addresses to which users forward spam as an attachment.")
    ] = ()
    ham_addresses: Annotated[tuple[Mailbox, ...], doc("The same for good mail.")] = ()
