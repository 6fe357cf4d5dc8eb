"""The action and the thresholds, which can differ from one recipient to the next."""

from typing import Annotated, Literal, NamedTuple, get_args

from msgspec import structs

from filterd.config.types import Domain, Mailbox, Section, doc

ActionName = Literal["observe", "headers", "reject"]  # the mildest first


class Thresholds(Section):
    """The scores at which the verdict changes. While there are few reports, a high score takes more evidence."""

    unsure: Annotated[float, doc("From this score the verdict is `unsure`.", ge=-99, le=99)] = 2.5
    spam: Annotated[float, doc("From this score the verdict is `spam`.", ge=1, le=99)] = 5.0
    reject: Annotated[float, doc("With `action: reject`, spam from this score is refused.", ge=1, le=100)] = 10.0


class SomeThresholds(Section):
    """Those that are left out stay as they are."""

    unsure: Annotated[float, doc("As `thresholds.unsure`.", ge=-99, le=99)] | None = None
    spam: Annotated[float, doc("As `thresholds.spam`.", ge=1, le=99)] | None = None
    reject: Annotated[float, doc("As `thresholds.reject`.", ge=1, le=100)] | None = None


class Override(Section):
    """Another action or other thresholds [for some recipients](verdicts.md#by-domain-and-by-recipient)."""

    domains: Annotated[tuple[Domain, ...], doc("It applies to recipients in these domains and their subdomains.")] = ()
    recipients: Annotated[tuple[Mailbox, ...], doc("It applies to these people, under any of their addresses.")] = ()
    action: Annotated[ActionName | None, doc("As `action`.")] = None
    thresholds: SomeThresholds = SomeThresholds()

    def __post_init__(self) -> None:
        if not (self.domains or self.recipients):
            raise ValueError("expected `domains` or `recipients`")


class Treatment(NamedTuple):
    action: ActionName
    thresholds: Thresholds

    def overridden(self, override: Override) -> "Treatment":
        given = {name: score for name, score in structs.asdict(override.thresholds).items() if score is not None}
        return Treatment(override.action or self.action, structs.replace(self.thresholds, **given))

    def mildest(self, other: "Treatment") -> "Treatment":
        ours, theirs = structs.asdict(self.thresholds), structs.asdict(other.thresholds)
        thresholds = Thresholds(**{name: max(ours[name], theirs[name]) for name in ours})
        return Treatment(min(self.action, other.action, key=get_args(ActionName).index), thresholds)
