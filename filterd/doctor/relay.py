"""The way that mail takes: the relay, loops, and whether strangers could send through filterd. No mail is sent."""

import asyncio
import contextlib
import socket

from msgspec.structs import replace

from filterd.config import Settings
from filterd.config.smtp import Smtp
from filterd.config.tls import Tls
from filterd.config.types import Address
from filterd.doctor import postfix, probe
from filterd.doctor.findings import Findings, ok, problem, warning
from filterd.doors.smtp import client, handshake
from filterd.doors.smtp.relay_connection import RelayError

OWN_PORT = "Point `smtp.relay` at the mail server's own port."
ADVICE = {
    "connect": "Have the mail server listen there (docs/postfix.md), or correct `smtp.relay`. Until then mail waits.",
    "tls": "Turn on STARTTLS in the relay, with a certificate that fits `smtp.relay_ca` and `smtp.relay_name`.",
    "xclient": "Let filterd's address use XCLIENT (Postfix: smtpd_authorized_xclient_hosts), or change `smtp.forward`.",
    "greeting": "See the relay's log. It must speak `smtp.protocol`, and take connections from filterd.",
}
OTHERWISE = "See that `smtp.relay` is a mail server, which expects a PROXY header only if `smtp.forward` sends one."
STRANGER = "doctor@outside.invalid"  # RFC 2606


def check(settings: Settings) -> Findings:
    smtp = settings.smtp
    if not smtp.enabled:
        yield ok("the SMTP door is off, so no relay is needed")
        if settings.feedback.spam_addresses or settings.feedback.ham_addresses:
            yield warning("mail to the report addresses cannot come in", "Turn `smtp` on, or remove the addresses.")
        yield from postfix.check(settings)
        return
    if _leads_to(smtp.relay, smtp.listen) or _greets_as_filterd(smtp):
        yield problem(f"{smtp.relay} is filterd, so mail would go round in a loop or be filtered twice", OWN_PORT)
        return
    yield from postfix.check(settings)
    try:
        extensions = asyncio.run(_extensions(smtp))
    except RelayError as error:
        text = f"{smtp.relay}: {error}"
        if error.reason == "connect" and settings.milter and not smtp.is_exposed:
            yield ok(f"nothing listens at {smtp.relay}; the milter and the report addresses need no relay")
        elif error.reason == "connect" and (settings.milter or settings.spamd):
            yield warning(text, f"That is no harm if you use only the milter or spamd door. {ADVICE['connect']}")
        else:
            yield problem(text, ADVICE.get(error.reason, OTHERWISE))
        return
    yield ok(f"{smtp.relay} answers{' under TLS' * smtp.relay_tls}, with {' '.join(extensions) or 'no extensions'}")
    yield from _lacks(smtp, extensions)


def _lacks(smtp: Smtp, extensions: dict[str, str]) -> Findings:
    if smtp.forward == "xforward" and smtp.protocol == "smtp":
        if smtp.is_exposed:
            yield warning(
                "the relay takes every client for filterd, so its blocklist and SPF checks see the wrong address",
                "Set `smtp.forward` to xclient or proxy_v2.",
            )
        elif "XFORWARD" not in extensions:
            yield warning(
                "it does not offer XFORWARD, so its log will not name the clients",
                "In Postfix, add filterd's address to smtpd_authorized_xforward_hosts.",
            )
    if "8BITMIME" not in extensions:
        yield warning("it does not offer 8BITMIME, so senders re-encode mail, which breaks DKIM", "Turn that on in it.")


async def _extensions(smtp: Smtp) -> dict[str, str]:
    """Open a connection just as the daemon would for a client on this host."""
    here, seconds = ("127.0.0.1", 25), min(probe.TIMEOUT, smtp.command_timeout)
    info = client.ClientInfo(client.describe(here, smtp.name, "ESMTP"), here)
    tls = Tls(replace(smtp, tls=None)).relay  # our own certificate has a check to itself
    try:
        async with asyncio.timeout(seconds):
            connection = await handshake.connect(smtp, tls, info)
    except TimeoutError:
        raise RelayError("timeout", f"no answer in {seconds} s") from None
    connection.quit()
    return connection.extensions


def _leads_to(relay: Address, listen: Address) -> bool:
    """Whether a connection to one address would reach a socket bound to the other."""
    if relay.path or relay.port != listen.port:
        return False
    with contextlib.suppress(OSError):
        bound = {place[0] for *_, place in socket.getaddrinfo(listen.host, None)}
        for family, *_, place in socket.getaddrinfo(relay.host, 0):
            if place[0] in bound:
                return True
            if "::" in bound or ("0.0.0.0" in bound and family == socket.AF_INET):
                with contextlib.suppress(OSError), socket.socket(family) as probe:
                    probe.bind(place)  # which only an address of this host allows
                    return True
    return False


def _greets_as_filterd(smtp: Smtp) -> bool:
    """As it would behind a port forwarding or a link to its socket."""
    if not smtp.sends_proxy_header:  # or the relay would wait for us to speak first
        with contextlib.suppress(OSError), probe.connect(smtp.relay) as connection:
            connection.settimeout(min(probe.TIMEOUT, smtp.command_timeout))
            greeting = connection.recv(1000)
            connection.sendall(b"QUIT\r\n")
            return greeting.endswith(b"MTP filterd\r\n")
    return False


def check_delivery(settings: Settings) -> Findings:
    """Says nothing unless the door is on, and this host's Postfix delivers by LMTP."""
    if settings.delivery and (yield from postfix.check_transports(settings.delivery)):
        try:
            asyncio.run(_extensions(settings.delivery.smtp))
            yield ok(f"Postfix delivers through filterd to {settings.delivery.relay}")
        except RelayError as error:
            yield problem(f"{settings.delivery.relay}: {error}", "Have Dovecot listen there: see docs/dovecot.md.")


def check_open(settings: Settings) -> Findings:
    smtp = settings.smtp
    if not smtp.enabled:
        return
    if not smtp.is_exposed:
        yield ok(f"only this host can connect to {smtp.listen}")
        return
    if not probe.answers(smtp.listen):
        yield ok("the settings allow mail for `smtp.local_domains` only; nothing listens that could be asked")
        return
    local = smtp.local_domains[0]
    with probe.listener(smtp) as session:
        code, reply = session.docmd("MAIL", "FROM:<>")
        if code != 250:
            text = f"it could not be asked, since MAIL got {code} {reply.decode(errors='replace')}"
            yield warning(text, "Mend the relay, and run this again.")
            return
        routes = [STRANGER, f"{STRANGER.replace('@', '%')}@{local}", f'"{STRANGER}"@{local}']
        taken = [to for to in routes if session.docmd("RCPT", f"TO:<{to}>")[0] < 300]
    if taken:
        advice = "Close that port now. Then see that it is filterd that listens there, and check `smtp.local_domains`."
        yield problem(f"{smtp.listen} takes mail for {' and '.join(taken)}", advice)
    else:
        yield ok(f"{smtp.listen} refuses mail for other domains")
