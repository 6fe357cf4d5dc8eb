"""The settings of the SMTP and LMTP door. Those that would make an open relay are refused."""

import socket
from pathlib import Path
from typing import Annotated, Literal

from msgspec.structs import force_setattr

from filterd.config.types import Address, Domain, Duration, Network, Section, doc

THIS_HOST = (Network("127.0.0.0/8"), Network("::1"))
CHOOSE_FORWARD = (
    "mail from other hosts needs a choice of `forward`. Set `forward: proxy_v2` (or proxy_v1, or xclient) and have the "
    "relay expect it, so that it sees each client. Or set `forward: xforward` if the relay neither signs nor trusts "
    "mail for coming from filterd's address. See docs/other-servers.md"
)


class Certificate(Section):
    """STARTTLS for clients. It is off unless you set it. A reload reads the files again."""

    certificate: Annotated[Path, doc("A PEM file with the certificate and its chain.")]
    key: Annotated[Path | None, doc("A PEM file with the private key, if it is not in the first.")] = None


class Smtp(Section):
    """The [SMTP or LMTP proxy](other-servers.md)."""

    enabled: Annotated[bool, doc("Whether the door is on. `smtp: false` or `smtp: off` is short for false.")] = True
    listen: Annotated[Address, doc("Where mail comes in.")] = Address("127.0.0.1:10025")
    relay: Annotated[Address, doc("The mail server to which filterd passes the mail.")] = Address("127.0.0.1:10026")
    protocol: Annotated[Literal["smtp", "lmtp"], doc("The protocol for both clients and the relay.")] = "smtp"
    hostname: Annotated[
        Domain | None, doc("The name in the greeting and the Received line. The default is this host's name.")
    ] = None
    local_domains: Annotated[
        tuple[Domain, ...],
        doc("Mail for any other domain, subdomains included, is refused. Required if other hosts can connect."),
    ] = ()
    tls: Certificate | None = None
    forward: Annotated[
        Literal["xforward", "xclient", "proxy_v1", "proxy_v2"] | None,
        doc(
            "How the relay learns the client's address. Required if other hosts can connect by SMTP. Otherwise the "
            "default is `xforward`. See [the choices](other-servers.md#telling-the-relay-who-the-client-is)."
        ),
    ] = None
    relay_tls: Annotated[bool, doc("Require STARTTLS and a valid certificate of the relay.")] = False
    relay_ca: Annotated[
        Path | None, doc("A PEM file of authorities to trust for the relay, in place of the system's.")
    ] = None
    relay_name: Annotated[
        Domain | None, doc("The name in the relay's certificate, if it is not the host in `relay`.")
    ] = None
    relay_timeout: Annotated[
        Duration | None,
        doc("How long to wait for any reply, in place of [the defaults](limits.md#when-the-relay-or-the-proxy-fails)."),
    ] = None
    xforward_from: Annotated[
        tuple[Network, ...] | None,
        doc("Clients that may send XFORWARD. The default is this host if no other can connect, and else none."),
    ] = None
    xclient_from: Annotated[tuple[Network, ...], doc("Clients that may send XCLIENT.")] = ()
    proxy_from: Annotated[
        tuple[Network, ...], doc("Load balancers, which must begin with a PROXY header of version 1 or 2.")
    ] = ()

    def __post_init__(self) -> None:
        if self.is_exposed and not self.local_domains:
            raise ValueError("mail from other hosts needs local_domains, or filterd would be an open relay")
        hears_relay = self.listen.host == "::" or (self.listen.host == "0.0.0.0" and ":" not in self.relay.host)
        if self.listen == self.relay or (hears_relay and self.relay.is_local and self.relay.port == self.listen.port):
            raise ValueError("listen and relay are the same address, so mail would go round in a loop")
        if (self.relay_ca or self.relay_name) and not self.relay_tls:
            raise ValueError("relay_ca and relay_name do nothing without `relay_tls: true`")
        if self.relay_tls and self.relay.path and not self.relay_name:
            raise ValueError("relay_tls over a Unix socket needs relay_name")
        for name in ("xforward_from", "xclient_from", "proxy_from"):
            if any(network.block.prefixlen == 0 for network in getattr(self, name) or ()):
                raise ValueError(f"{name} would let anyone claim any address: list your own hosts only")
        if not self.forward:
            if self.is_exposed and self.protocol == "smtp":  # XFORWARD makes strangers look local to the relay
                raise ValueError(CHOOSE_FORWARD)
            force_setattr(self, "forward", "xforward")

    @property
    def command_timeout(self) -> float:
        return self.relay_timeout or 90  # within the 100 s that Postfix waits for a filter before its queue

    @property
    def message_timeout(self) -> float:
        """After the final dot the relay may have the message, so to give up early makes a duplicate."""
        return self.relay_timeout or 600  # RFC 5321 4.5.3.2.6

    @property
    def sends_proxy_header(self) -> bool:
        return self.forward in ("proxy_v1", "proxy_v2")

    @property
    def is_exposed(self) -> bool:
        """Whether a client may be on another host."""
        return bool(self.proxy_from or self.xclient_from) or not self.listen.is_local

    @property
    def forwarders(self) -> tuple[Network, ...]:
        if self.xforward_from is not None:
            return self.xforward_from
        return () if self.is_exposed else THIS_HOST

    @property
    def name(self) -> str:
        return self.hostname or socket.gethostname()  # getfqdn would wait for the DNS


class Delivery(Section):
    """The door from Postfix to Dovecot, for [each person's own verdict](dovecot.md#filing-spam-into-junk).

    It needs the milter or the proxy to have scanned the mail. It is off unless you set it.
    """

    listen: Annotated[Address, doc("Where Postfix delivers by LMTP. It must be on this host.")]
    relay: Annotated[Address, doc("Dovecot's LMTP service.")]

    def __post_init__(self) -> None:
        if not self.listen.is_local:
            raise ValueError("listen: whoever connects can deliver mail, so use a loopback address or a socket")
        _ = self.smtp  # which refuses a loop

    @property
    def smtp(self) -> Smtp:
        return Smtp(listen=self.listen, relay=self.relay, protocol="lmtp")
