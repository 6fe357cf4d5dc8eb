"""Where a Postfix on this host hands its mail: to filterd at all, and back to filterd in a loop.

No question short of a message shows either over SMTP, so this reads Postfix's settings.
"""

import os
import shutil
import subprocess

from filterd.config.smtp import Smtp
from filterd.doctor.findings import Findings, problem, warning

FILTERS = ("content_filter", "smtpd_proxy_filter")


def check(smtp: Smtp) -> Findings:
    """Says nothing unless the relay is a service of this host's Postfix."""
    postconf = shutil.which("postconf", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if not (postconf and smtp.relay.port and smtp.relay.is_local):
        return

    def read(*arguments: str) -> dict[str, str]:
        lines = subprocess.run([postconf, *arguments], capture_output=True, text=True, errors="replace").stdout
        return {name.strip(): value.strip() for name, _, value in (each.partition("=") for each in lines.splitlines())}

    def is_filterd(value: str) -> bool:
        return value.endswith(f":{smtp.listen.path or smtp.listen.port}")

    ports = {str(smtp.relay.port), "smtp"} if smtp.relay.port == 25 else {str(smtp.relay.port)}
    services = [field.removesuffix("/inet/command") for field in read("-F", "*/inet/command")]
    if not (relays := [service for service in services if service.rpartition(":")[2] in ports]):
        return
    general, own = read("-x", *FILTERS), read("-Px")
    for name in FILTERS:
        if is_filterd(value := own.get(f"{relays[0]}/inet/{name}", general.get(name, ""))):
            text = f"Postfix hands mail from {smtp.relay} back to filterd, in a loop: {name} = {value}"
            yield problem(text, f"Add `-o {name}=` to that service in master.cf, and run `postfix reload`.")
    is_beside = smtp.forward == "xforward" and smtp.listen.port and not smtp.is_exposed
    if is_beside and not any(map(is_filterd, (general | own).values())):
        text = f"no filter setting of Postfix names {smtp.listen}, so its mail may not be filtered"
        yield warning(text, "Give its `smtp inet` service the options that docs/postfix.md shows.")
