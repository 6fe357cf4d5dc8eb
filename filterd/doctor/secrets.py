"""The certificate, its key, and the IMAP accounts' passwords."""

import ssl
import time
from collections.abc import Iterable
from pathlib import Path
from shlex import quote

from cryptography import x509

from filterd.config import Settings
from filterd.config.load import CREDENTIALS
from filterd.config.smtp import Smtp
from filterd.config.tls import Tls
from filterd.doctor import probe
from filterd.doctor.findings import Finding, Findings, ok, problem, warning
from filterd.errors import FilterdError
from filterd.store.state import read_secret

SOON = 14 * 86400  # certificates of 90 days are renewed with 30 left, so by now renewal has failed for a while
READABLE = "The daemon's user must be able to read it: docs/service.md shows how."
RELOAD = "run `systemctl reload filterd` (restart, if it is a credential)"


def check_certificate(settings: Settings) -> Findings:
    if not settings.smtp.enabled:
        return
    if not (files := settings.smtp.tls):
        if settings.smtp.is_exposed:
            yield warning("there is none, so mail from other hosts comes unencrypted", "Set `smtp.tls`.")
        return
    key = files.key or files.certificate
    if absent := _absent_credential(settings, [files.certificate, key]):
        yield absent
        return
    try:
        Tls(settings.smtp)
        certificate = x509.load_pem_x509_certificate(files.certificate.read_bytes())
    except (FilterdError, ValueError) as error:
        yield problem(str(error), f"Name a certificate and the key that belongs to it. {READABLE}")
        return
    yield from _private(key)
    first, last = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    start, end, now = first.timestamp(), last.timestamp(), time.time()
    text = f"{files.certificate} is valid from {first:%b %e %T %Y} GMT until {last:%b %e %T %Y} GMT"
    if not start <= now <= end:
        yield problem(f"{text}, and not now", f"Renew it, then {RELOAD}.")
    elif end - now < min(SOON, (end - start) / 4):
        yield warning(f"{text}, which is soon", f"Renew it, then {RELOAD}.")
    else:
        yield ok(f"{text}, and its key matches")
    if probe.is_running(settings) and not _is_served(settings.smtp, certificate):
        yield problem("the daemon does not serve this certificate", f"To make it, {RELOAD}.")


def _is_served(smtp: Smtp, certificate: x509.Certificate) -> bool:
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE  # the certificate itself is compared
    with probe.listener(smtp) as session:
        if session.docmd("STARTTLS")[0] != 220:
            return False
        assert session.sock
        session.sock, session.file = (secured := unverified.wrap_socket(session.sock)), None
        return x509.load_der_x509_certificate(secured.getpeercert(binary_form=True) or b"") == certificate


def check_passwords(settings: Settings) -> Findings:
    """Nothing logs in: wrong logins get an account locked, and the running daemon says whether its own work."""
    for path in dict.fromkeys(account.password_file for account in settings.feedback.imap):
        if absent := _absent_credential(settings, [path]):
            yield absent
            continue
        try:
            read_secret(path)
        except FilterdError as error:
            yield problem(str(error), f"Put the account's password in it. {READABLE}")
        else:
            yield from list(_private(path)) or [ok(f"{path} holds a password")]


def _private(path: Path) -> Findings:
    real = path.resolve()
    if real.stat().st_mode & 0o004 and all(folder.stat().st_mode & 0o001 for folder in real.parents):
        yield problem(f"every user can read {path}", f"Run `chmod o= {quote(str(path))}`.")


def _absent_credential(settings: Settings, paths: Iterable[Path]) -> Finding | None:
    for path in paths:
        if path.is_relative_to(CREDENTIALS) and not probe.is_running(settings):
            text = f"the credential {path.name} exists only while the service runs"
            return warning(text, "Run this again once it has started.")
    return None
