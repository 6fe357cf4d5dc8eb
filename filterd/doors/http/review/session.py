"""Proof of a login that any worker can check, also after a restart, with nothing stored.

A ticket and a session are each an expiry time, signed with the administrator's token for that one purpose. Neither
reveals the token, and a new token ends them all.
"""

import hmac
import time

TICKET_LIFE = 15 * 60  # seconds; a link stays in a terminal's scrollback and a browser's history
SESSION_LIFE = 12 * 3600  # a working day


class Signer:
    def __init__(self, token: bytes) -> None:
        self._token = token
        # Browsers share a host's cookies among its ports, so each daemon needs a name of its own.
        self.cookie = f"filterd-{self._sign('cookie', '')[:8]}"

    def ticket(self) -> str:
        return self._issue("ticket", TICKET_LIFE)

    def session(self) -> str:
        return self._issue("session", SESSION_LIFE)

    def csrf(self, session: str) -> str:
        """What each form of this session sends back, and no other site can know."""
        return self._sign("csrf", session)

    def is_ticket(self, given: str) -> bool:
        return self._is_live("ticket", given)

    def is_session(self, given: str) -> bool:
        return self._is_live("session", given)

    def is_csrf(self, given: str, session: str) -> bool:
        return _same(given, self.csrf(session))

    def _issue(self, purpose: str, life: int) -> str:
        expiry = str(int(time.time()) + life)
        return f"{expiry}.{self._sign(purpose, expiry)}"

    def _is_live(self, purpose: str, given: str) -> bool:
        expiry, _, signature = given.partition(".")
        return _same(signature, self._sign(purpose, expiry)) and time.time() < int(expiry)

    def _sign(self, purpose: str, text: str) -> str:
        signature = hmac.digest(self._token, f"{purpose} {text}".encode(errors="replace"), "sha256")
        return signature[:16].hex()  # half of the hash, as RFC 2104 section 5 allows


def _same(given: str, expected: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, expected)
