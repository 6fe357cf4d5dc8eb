"""Whether a Postfix on this host hands the mail that filterd gives it back to filterd.

No question short of a message shows that over SMTP, so this reads Postfix's settings.
"""

import os
import shutil
import subprocess

from filterd.config.types import Address

FILTERS = ("content_filter", "smtpd_proxy_filter")


def filters_of(relay: Address) -> dict[str, str]:
    """The filter settings of the Postfix service on the relay's port. Empty if there is no such service."""
    postconf = shutil.which("postconf", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if not (postconf and relay.port and relay.is_local):
        return {}

    def read(*arguments: str) -> dict[str, str]:
        lines = subprocess.run([postconf, *arguments], capture_output=True, text=True, errors="replace").stdout
        return {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in lines.splitlines())}

    ports = {str(relay.port), "smtp"} if relay.port == 25 else {str(relay.port)}
    for field in read("-F", "*/inet/command"):
        service = field.removesuffix("/inet/command")
        if service.rpartition(":")[2] in ports:
            general, own = read("-x", *FILTERS), read("-Px")
            return {name: own.get(f"{service}/inet/{name}", general.get(name, "")) for name in FILTERS}
    return {}
