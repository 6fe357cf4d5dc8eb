"""filterd doctor: check the set-up, and say what to mend. It changes nothing, and exits with 1 after a problem."""

import argparse
import contextlib
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from filterd.cli.common import counted, printable, show
from filterd.config import Settings
from filterd.config.load import load, locate
from filterd.doctor import daemon, dovecot, feedback, folder, model, probe, relay, secrets, settings_file
from filterd.doctor.findings import Fault, Finding, Findings, problem
from filterd.errors import FilterdError

CHECKS: dict[str, Callable[[Settings], Findings]] = {
    "state": folder.check,
    "daemon": daemon.check,
    "relay": relay.check,
    "delivery": relay.check_delivery,
    "open relay": relay.check_open,
    "certificate": secrets.check_certificate,
    "model": model.check,
    "imap": secrets.check_passwords,
    "spool": feedback.check_spool,
    "token": feedback.check_token,
    "dovecot": feedback.check_dovecot,
    "sieve": dovecot.check,
}
FOR_MAIL_USERS = ("token", "dovecot", "sieve")  # which the daemon need not be able to read


def run(args: argparse.Namespace) -> int:
    socket.setdefaulttimeout(probe.TIMEOUT)
    found = list(_examine(locate(args.config)))
    levels = [finding.level for _, finding in found]
    lines = []
    for check, finding in found:
        lines.append(f"{finding.level:8} {check:12} {printable(finding.text)}")
        if finding.advice:
            lines.append(f"{'':21} {printable(finding.advice)}")
    lines += ["", ", ".join(counted(levels.count(level), level) for level in ("problem", "warning"))]
    findings = [{"check": check, **msgspec.structs.asdict(finding)} for check, finding in found]
    show(args, {"ok": "problem" not in levels, "findings": findings}, "\n".join(lines))
    return int("problem" in levels)


def _examine(path: Path | None) -> Iterator[tuple[str, Finding]]:
    try:
        settings = load(path)
    except FilterdError as error:
        yield "settings", problem(str(error), "Mend that, and run this again. docs/settings.md lists the settings.")
        return
    for name, check in {"settings": lambda _: settings_file.check(path, settings), **CHECKS}.items():
        try:
            with contextlib.nullcontext() if name in FOR_MAIL_USERS else folder.as_owner(settings.state):
                for finding in check(settings):
                    yield name, finding
        except Fault as fault:
            yield name, problem(*fault.args)
        except (FilterdError, OSError, UnicodeError) as error:  # the last from a host name that cannot be one
            yield name, problem(str(error), "Mend that, and run this again, as root or as the daemon's user.")
