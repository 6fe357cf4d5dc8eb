"""The settings of the routes by which users' reports come in."""

from pathlib import Path
from typing import Annotated, Literal

from filterd.config.types import Address, Duration, Mailbox, Section, Size, doc


class Account(Section, kw_only=True):
    """An IMAP account, whose moves into and out of Junk are reports."""

    host: Annotated[str, doc("The server's name, as in its certificate.")]
    port: Annotated[int, doc("0 means 993 with `tls: implicit`, and otherwise 143.", ge=0, le=65535)] = 0
    tls: Annotated[Literal["implicit", "starttls", "none"], doc("`none` is for a server on this host only.")] = (
        "implicit"
    )
    ca_file: Annotated[Path | None, doc("Certificates to trust in place of the system's.")] = None
    user: Annotated[str, doc("The name to log in with. Reports are made in this name.")]
    password_file: Annotated[Path, doc("A file with the password. It is read at each login.")]
    junk: Annotated[str | None, doc("The name of the Junk folder, if filterd does not recognise it.")] = None
    poll: Annotated[Duration, doc("How often to look at every folder. IDLE watches Junk in between.")] = Duration("1m")

    def __post_init__(self) -> None:
        if self.host.count(":") == 1 or "/" in self.host:
            raise ValueError(f"host: expected a name alone, with any port under `port`, got {self.host!r}")
        if self.tls == "none" and not Address(f"[{self.host}]:1" if ":" in self.host else f"{self.host}:1").is_local:
            raise ValueError(f"`tls: none` would send the password to {self.host} in the clear")


class Feedback(Section):
    """How users' reports reach filterd."""

    spam_addresses: Annotated[
        tuple[Mailbox, ...], doc("Secret addresses to which users forward spam as an attachment.")
    ] = ()
    ham_addresses: Annotated[tuple[Mailbox, ...], doc("Secret addresses to which users forward good mail.")] = ()
    token_file: Annotated[
        Path | None, doc("A copy of the [report token](api.md#tokens), for mail users who run `filterd report`.")
    ] = None
    spool: Annotated[Path | None, doc("The folder in which reports [wait for the daemon](feedback.md#the-spool).")] = (
        None
    )
    spool_size: Annotated[Size, doc("The spool's room for each token. A report takes at least 64 KB.")] = Size("1GB")
    imap: Annotated[tuple[Account, ...], doc("Accounts to watch.")] = ()

    def __post_init__(self) -> None:
        if len({(account.host, account.port, account.user) for account in self.imap}) < len(self.imap):
            raise ValueError("imap: an account is given twice")
