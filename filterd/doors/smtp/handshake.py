"""Opening a connection to the relay: the PROXY header, the greetings, STARTTLS and XCLIENT."""

import asyncio
import contextlib
import re
import ssl

from filterd.config.smtp import Smtp
from filterd.doors.smtp import client
from filterd.doors.smtp.metrics import Failure
from filterd.doors.smtp.relay_connection import RelayConnection, RelayError

# How a relay answers if it does not expect the PROXY header, or does not let us use XCLIENT. Passed on, these would
# bounce everyone's mail.
MISCONFIGURED = {
    "greeting": re.compile(r"50[023]|5...5\.5\.[01]|5.*synchroni[sz]ation"),
    "xclient": re.compile(r"50|550(?!.5\.7\.1)"),
}


async def connect(smtp: Smtp, tls: ssl.SSLContext | None, info: client.ClientInfo) -> RelayConnection:
    """A new connection that is ready for MAIL. Raises RelayError."""
    connection, loop = RelayConnection(smtp, info), asyncio.get_running_loop()
    try:
        async with asyncio.timeout(smtp.command_timeout):
            if smtp.relay.path:
                await loop.create_unix_connection(lambda: connection, smtp.relay.path)
            else:
                await loop.create_connection(lambda: connection, smtp.relay.host, smtp.relay.port)
    except OSError as error:
        raise RelayError("connect", f"{error.strerror or 'no answer'}; is the mail server running?") from None
    try:
        await _handshake(connection, tls, info)
    except BaseException:
        connection.transport.abort()
        raise
    return connection


async def _handshake(connection: RelayConnection, tls: ssl.SSLContext | None, info: client.ClientInfo) -> None:
    """Once the relay takes us for the client, it is given the client's greeting, and its refusals are the client's."""
    smtp = connection.settings
    client_name, as_client = info.attributes.get("HELO") or smtp.name, False

    def require(reason: Failure, what: str, reply: str) -> None:
        if not reply.startswith("2"):
            is_refusal = as_client and smtp.protocol == "smtp" and reason != "tls" and reply[0] in "45"
            refusal = reply if is_refusal and not MISCONFIGURED[reason].match(reply) else ""
            raise RelayError(reason, f"the relay refused {what}: {reply}", refusal)

    async def hello() -> None:
        name = client_name if as_client else smtp.name
        reply = await connection.ask(f"{'LHLO' if smtp.protocol == 'lmtp' else 'EHLO'} {name}")
        if reply.startswith("5") and smtp.protocol == "smtp":  # RFC 5321 3.2
            with contextlib.suppress(RelayError):  # if it has hung up, its refusal stands
                reply = await connection.ask(f"HELO {name}")
        require("greeting", "our greeting", reply)
        lines = [line[4:].upper().partition(" ") for line in reply.split("\r\n")[1:]]
        connection.extensions = {keyword: parameters for keyword, _, parameters in lines}

    if smtp.sends_proxy_header:
        as_client = True
        with contextlib.suppress(RelayError):  # if it has hung up already, its greeting says why
            connection.write(client.proxy_header(smtp.forward, client.peer_of(info.attributes), info.server))
    require("greeting", "the connection", (await connection.read_replies(smtp.command_timeout))[0])
    await hello()
    if tls:
        require("tls", "STARTTLS", await connection.ask("STARTTLS"))
        try:
            secured = await asyncio.get_running_loop().start_tls(
                connection.transport,
                connection,
                tls,
                server_hostname=str(smtp.relay_name or smtp.relay.host),
                ssl_handshake_timeout=smtp.command_timeout,
            )
        except OSError as error:
            raise RelayError("tls", f"{error!r}; see smtp.relay_ca and smtp.relay_name") from None
        assert secured
        connection.transport = secured
        await hello()
    if smtp.forward == "xclient":
        as_client, offered = True, connection.extensions.get("XCLIENT", "")
        if "ADDR" not in offered.split():
            raise RelayError("xclient", "the relay does not offer XCLIENT ADDR; it must trust filterd's address")
        for command in client.commands("XCLIENT", {"ADDR": client.UNAVAILABLE} | info.attributes, offered):
            require("xclient", "XCLIENT", await connection.ask(command))
        await hello()
