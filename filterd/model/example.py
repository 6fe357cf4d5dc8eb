"""A message as a fit sees it."""

from collections.abc import Iterable

from msgspec import Struct

from filterd.model.tokens import Bag


class Example(Struct, gc=False):
    """A fit changes its weight, its evidence and, if it is unreported, its label."""

    id: str
    bag: Bag
    is_spam: bool = False
    weight: int = 0  # with which the table holds it
    evidence: float = 0.0  # from all the others, when it was last weighed
    time: float = 0.0  # when it was reported, or fell silent
    stands_for: float = 1.0  # unreported messages, of which it is a sample
    is_imported: bool = False
    is_taste: bool = False  # one person's, so it teaches nothing unless another bears it out
    reporter: str = ""  # who reported it, if that was while the unreported mail came
    is_witnessed: bool = False  # it went unreported in the inbox of someone who does report
    is_suspect: bool = False  # another filter junked it, so silence does not speak for it
    scripts: Iterable[str] = ()
