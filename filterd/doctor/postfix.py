"""Where a Postfix on this host hands its mail: to filterd at all, back to filterd in a loop, or past its milters.

No question short of a message shows any of these over SMTP, so this reads Postfix's settings.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Generator

from filterd.config import Settings
from filterd.config.smtp import Delivery
from filterd.config.types import Address
from filterd.doctor.findings import Finding, Findings, ok, problem, warning

FILTERS = ("content_filter", "smtpd_proxy_filter")
TRANSPORTS = ("mailbox_transport", "virtual_transport", "local_transport")
MILTER = re.compile(r"(?:inet|unix|local):[^\s,}]+")


def check(settings: Settings) -> Findings:
    """Says nothing unless this host's Postfix has filterd's relay as a service, or the milter door is on."""
    main = _postconf("-x", *FILTERS, "smtpd_milters", "receive_override_options")
    general, options = _values(main.stdout), _values(_postconf("-Px").stdout)
    services = {
        name.removesuffix("/command"): {
            key: options.get(name.replace("/command", f"/{key}"), general[key]) for key in general
        }
        for name, command in _values(_postconf("-F", "*/*/command").stdout).items()
        if command.split()[:1] == ["smtpd"]
    }
    smtp = settings.smtp
    if not smtp.enabled and any(_names(each[key], smtp.listen) for each in services.values() for key in FILTERS):
        yield problem(f"Postfix hands mail to {smtp.listen}, which is off", "Turn `smtp` on, or use the milter.")
    relays = [name for name in services if smtp.enabled and smtp.relay.is_local and _port(name) == str(smtp.relay.port)]
    if not (relays or (services and settings.milter)):
        return
    # A second line in main.cf replaces the first, and postconf warns of it.
    replaced = re.findall(r"overriding earlier entry: smtpd_milters=(.*)", main.stderr)
    configured = " ".join([*replaced, general["smtpd_milters"]])
    is_in_front = smtp.is_exposed or smtp.forward != "xforward"
    for name in relays:
        for key in FILTERS:
            if _names(services[name][key], smtp.listen):
                text = f"Postfix hands mail from {smtp.relay} back to filterd, in a loop: {key} = {services[name][key]}"
                yield problem(text, f"Add `-o {key}=` to that service in master.cf, and run `postfix reload`.")
    entrances = [name for name in services if name not in relays and _is_hooked(services[name], settings)]
    for name in relays if is_in_front and relays else entrances:
        yield from _milters(name, services[name], configured, settings, is_relay=name in relays)
    passed_by = [name for name in services if _port(name) == "25" and name not in entrances + relays]
    if (passed_by or not entrances) and not (is_in_front and relays) and smtp.listen.port:
        text = "Postfix's service for port 25 does not hand filterd its mail, which may not be filtered"
        yield warning(text, "Add filterd to it as docs/postfix.md shows.")


def check_transports(door: Delivery) -> Generator[Finding, None, bool]:
    """Returns whether Postfix delivers through the door. A transport map may do so unseen."""
    values, is_used = _values(_postconf("-x", *TRANSPORTS, "lmtp_send_xforward_command").stdout), False
    advice = "Set it as docs/dovecot.md shows."
    for name in TRANSPORTS:
        first, *others = re.split(r"[,\s]+", values.get(name, ""))
        if _names(first, door.listen):
            is_used = True
            if not others:
                yield warning(f"{name} has no second address, so mail waits while filterd is down", advice)
        elif first.startswith("lmtp:"):
            yield warning(f"{name} leaves filterd out, so the recipients of a message share one verdict", advice)
    if is_used and values["lmtp_send_xforward_command"].lower() != "yes":
        yield problem("lmtp_send_xforward_command is off, so SPF and listed networks do not count at delivery", advice)
    return is_used


def _postconf(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Prints nothing on a host that has no Postfix."""
    if not (program := shutil.which("postconf", path=f"{os.environ.get('PATH', '')}:/usr/sbin")):
        return subprocess.CompletedProcess(arguments, 0, "", "")
    return subprocess.run([program, *arguments], capture_output=True, text=True, errors="replace")


def _milters(name: str, service: dict[str, str], configured: str, settings: Settings, *, is_relay: bool) -> Findings:
    """Whether the site's other milters still see the mail that comes in by this service, and its client."""
    own = [settings.milter.listen] if settings.milter else []
    listed = MILTER.findall(f"{configured} {service['smtpd_milters']}")
    others = [milter for milter in dict.fromkeys(listed) if not any(_names(milter, address) for address in own)]
    running = _running(service)
    if others and service["smtpd_proxy_filter"]:
        text = f"{name} has smtpd_proxy_filter, so no message reaches the milter {' or '.join(others)}"
        yield problem(text, "Use filterd as a milter, or after the queue: see docs/postfix.md.")
    elif missing := [milter for milter in others if milter not in running]:
        advice = "Keep one smtpd_milters line in main.cf, with every milter for incoming mail, and do not override it."
        yield problem(f"mail through {name} bypasses the milter {' and '.join(missing)}", advice)
    elif others and is_relay and settings.smtp.forward == "xforward":
        text = f"the milters of {name} take every client for filterd, so they may sign its mail or skip their checks"
        yield problem(text, "Set `smtp.forward` to proxy_v2 or xclient.")
    elif others:
        yield ok(f"mail through {name} also passes the milter {' and '.join(others)}")
    is_ours = [any(_names(milter, address) for address in own) for milter in running]
    if any(is_ours) and not is_ours[-1]:
        yield warning(f"filterd is not the last milter of {name}", "Move it to the end of smtpd_milters.")


def _is_hooked(service: dict[str, str], settings: Settings) -> bool:
    is_milter = settings.milter and any(_names(each, settings.milter.listen) for each in _running(service))
    if is_milter and not service["smtpd_proxy_filter"]:  # which keeps the message from every milter
        return True
    return any(_names(service[key], settings.smtp.listen) for key in FILTERS)


def _running(service: dict[str, str]) -> list[str]:
    return [] if "no_milters" in service["receive_override_options"] else MILTER.findall(service["smtpd_milters"])


def _names(value: str, address: Address) -> bool:
    """Whether a filter or milter is at this address. Postfix may know a socket by the end of its path alone."""
    end = value.rpartition(":")[2]
    return bool(end) and (address.path.endswith(f"/{end.lstrip('/')}") or end == str(address.port))


def _port(service: str) -> str:
    """Of "[HOST:]PORT/inet". Behind postscreen, "smtpd/pass" serves port 25."""
    port = service.partition("/")[0].rpartition(":")[2]
    return "25" if port == "smtp" or service.endswith("/pass") else port


def _values(lines: str) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines.splitlines())}
