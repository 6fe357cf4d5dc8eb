"""Which logins and addresses are one person."""

from functools import cached_property
from typing import Annotated

from filterd.config.addresses import address_forms
from filterd.config.types import Domain, Mailbox, Section, doc


class People(Section, dict=True):
    """Which logins and addresses are [one person](verdicts.md#people)."""

    domains: Annotated[
        tuple[Domain, ...],
        doc("A name is one person in all of these domains, and as a login. filterd knows them by the first domain."),
    ] = ()
    aliases: Annotated[
        dict[Mailbox, tuple[str, ...]], doc("For a person's address, their other addresses and logins.")
    ] = {}  # noqa: RUF012

    def __post_init__(self) -> None:
        for person, aliases in self.aliases.items():
            for name in (person, *aliases):
                if self.person(name) != self._forms(person)[-1]:
                    raise ValueError(f"aliases: {name} stands for both {person} and {self.person(name)}")

    def person(self, name: str) -> str:
        forms = self._forms(name)
        return next((self._owners[form] for form in forms if form in self._owners), forms[-1])

    def names(self, address: str) -> list[str]:
        """Those under which its person may have reported. With no `domains`, a login is its name in any domain."""
        person = self.person(address)
        return [person] if self.domains or "@" not in person else [person, person.rpartition("@")[0]]

    @cached_property
    def _owners(self) -> dict[str, str]:
        return {self._forms(name)[0]: self._forms(owner)[-1] for owner, names in self.aliases.items() for name in names}

    def _forms(self, name: str) -> list[str]:
        forms = address_forms(name.strip())
        local, at, domain = forms[0].rpartition("@")
        if self.domains and forms[0] and (not at or domain in self.domains):
            return address_forms(f"{local if at else domain}@{self.domains[0]}")
        return forms
