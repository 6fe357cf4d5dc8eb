"""filterd doctor: check the set-up, and say what to mend. It changes nothing, and exits with 1 after a problem."""

import argparse
import contextlib
import os
import re
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from filterd.cli.common import counted, printable, show
from filterd.config import Settings
from filterd.config.load import DEFAULT, load, locate
from filterd.doctor import daemon, feedback, folder, model, reach, relay, secrets
from filterd.doctor.findings import Fault, Finding, Findings, as_owner, ok, problem, warning
from filterd.errors import FilterdError

CHECKS: dict[str, Callable[[Settings], Findings]] = {
    "state": folder.check,
    "daemon": daemon.check,
    "relay": relay.check,
    "open relay": relay.check_open,
    "certificate": secrets.check_certificate,
    "model": model.check,
    "imap": secrets.check_passwords,
    "spool": feedback.check_spool,
    "token": feedback.check_token,
    "dovecot": feedback.check_dovecot,
}
FOR_MAIL_USERS = ("token", "dovecot")  # which the daemon need not be able to read
PASSWORD = re.compile(r"//[^/@]*:[^/@]+@|[?&]password=")  # in a URL


def arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    socket.setdefaulttimeout(reach.PATIENCE)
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
    for name, check in {"settings": lambda _: _settings_file(path, settings), **CHECKS}.items():
        try:
            with contextlib.nullcontext() if name in FOR_MAIL_USERS else as_owner(settings.state):
                for finding in check(settings):
                    yield name, finding
        except Fault as fault:
            yield name, problem(*fault.args)
        except (FilterdError, OSError, UnicodeError) as error:  # the last from a host name that cannot be one
            yield name, problem(str(error), "Mend that, and run this again, as root or as the daemon's user.")


def _settings_file(path: Path | None, settings: Settings) -> Findings:
    if not path:
        yield warning("there is no file, so the defaults apply", f"Write {DEFAULT}, or name a file with --config.")
    elif not os.access(path, os.R_OK, effective_ids=True):
        yield problem(f"the daemon's user cannot read {path}", "Let it read the file and enter its folder.")
    elif path.stat().st_mode & 0o002:
        yield problem(f"every user can change {path}", "Take that right away with `chmod o-w`.")
    else:
        yield ok(f"{path} is valid")
    if path and path.stat().st_mode & 0o004 and PASSWORD.search(settings.database or ""):
        yield problem("every user can read the database's password", "Move it to a file: docs/service.md shows how.")
    if not settings.http.listen.is_local:
        text = f"other hosts can reach {settings.http.listen}, where tokens and mail travel unencrypted"
        yield warning(text, "Let only Prometheus through the firewall, and put a web server with TLS in front.")
