"""The TLS contexts of the SMTP door, built at start and again at each reload."""

from filterd.config.smtp import Smtp


class Tls:
    """Raises FilterdError if a certificate or key cannot be used."""

    def __init__(self, settings: Smtp) -> None:
        self.settings = settings
