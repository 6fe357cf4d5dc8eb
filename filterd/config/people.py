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

    def known_as(self, name: str) -> list[str]:
        """The person, and then their other names, under which things were stored before these settings were made.

        >>> People(domains=("example.com", "localhost")).known_as("Ann")
        ['ann@example.com', 'ann', 'ann@localhost']
        """
        names = []
        for each in (person := self.person(name), *self._aliases.get(person, ())):
            names.append(each)
            local, _, domain = each.rpartition("@")
            if domain in self.domains:
                names += [local, *(f"{local}@{other}" for other in self.domains[1:])]
        return names

    def names(self, recipient: str) -> list[str]:
        """As `known_as`, for an address at this site. With no `domains`, a login is its name in any domain."""
        names = self.known_as(recipient)
        login = names[0].rpartition("@")[0]
        return [*names, login] if login and not self.domains and login not in self._owners else names

    @cached_property
    def _owners(self) -> dict[str, str]:
        return {self._forms(name)[0]: self._forms(owner)[-1] for owner, names in self.aliases.items() for name in names}

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        aliases: dict[str, list[str]] = {}
        for name, owner in self._owners.items():
            if name != owner:
                aliases.setdefault(owner, []).append(name)
        return aliases

    def _forms(self, name: str) -> list[str]:
        forms = address_forms(name.strip())
        local, at, domain = forms[0].rpartition("@")
        if self.domains and forms[0] and (not at or domain in self.domains):
            return address_forms(f"{local if at else domain}@{self.domains[0]}")
        return forms
