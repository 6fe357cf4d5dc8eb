"""The settings file: who can read and change it, and what it leaves open."""

import os
import re
from pathlib import Path

from filterd.config import Settings
from filterd.config.load import DEFAULT
from filterd.doctor.findings import Findings, ok, problem, warning

PASSWORD = re.compile(r"//[^/@]*:[^/@]+@|[?&]password=")  # in a URL


def check(path: Path | None, settings: Settings) -> Findings:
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
