"""mortal_relay.py PORT FILE: a relay to be killed. It writes down each message's digest before it says 250."""

import asyncio
import hashlib
import os
import re
import sys

from aiosmtpd.smtp import SMTP

VERDICT_FIELDS = re.compile(rb"\A(X-(Spam-\w+|Filterd):.*\n)+")


async def relay(port, path):
    class Handler:
        async def handle_DATA(self, server, session, envelope):
            digest = hashlib.sha256(VERDICT_FIELDS.sub(b"", envelope.content)).hexdigest()
            os.write(arrivals, f"{digest}\n".encode())
            return "250 written down"

    arrivals = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(Handler(), hostname="relay.example.com"), "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(relay(int(sys.argv[1]), sys.argv[2]))
