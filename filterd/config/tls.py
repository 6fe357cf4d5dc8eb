"""The TLS contexts that the settings name. Those of the SMTP door are built at start and again at each reload."""

import ssl
from pathlib import Path

from filterd.config.smtp import Certificate, Smtp
from filterd.errors import FilterdError


class Tls:
    """Raises FilterdError if a certificate or key cannot be used."""

    def __init__(self, settings: Smtp) -> None:
        self.server = _server(settings.tls) if settings.enabled and settings.tls else None
        self.relay = (
            client_context(settings.relay_ca, "smtp.relay_ca") if settings.enabled and settings.relay_tls else None
        )


def _server(files: Certificate) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.options |= ssl.OP_NO_RENEGOTIATION
    try:
        # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
        context.load_cert_chain(files.certificate, files.key, password="")
    except OSError as error:
        names = " with ".join(str(path) for path in (files.certificate, files.key) if path)
        cause = _cause(error, "a certificate and its own unencrypted key")
        raise FilterdError(f"smtp.tls: cannot use {names}: {cause}") from None
    return context


def client_context(authorities: Path | None, setting: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authorities)
    except OSError as error:
        raise FilterdError(f"{setting}: cannot use {authorities}: {_cause(error, 'a certificate')}") from None


def _cause(error: OSError, expected: str) -> str | None:
    return f"expected {expected}, in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
