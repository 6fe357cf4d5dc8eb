"""Proof of a login that any worker can check, also after a restart, with nothing stored.

A ticket and a session are each an expiry time, signed with the administrator's token for that one purpose. Neither
reveals the token, and a new token ends them all.
"""

import hmac
import time

# Seconds. A ticket's link stays in a terminal's scrollback and a browser's history. A session lasts a working day.
LIFE = {"ticket": 15 * 60, "session": 12 * 3600}


class Signer:
    def __init__(self, token: bytes) -> None:
        self._token = token
        # Browsers share a host's cookies among its ports, so each daemon needs a name of its own.
        self.cookie = f"filterd-{self._sign('cookie', '')[:8]}"

    def csrf(self, session: str) -> str:
        """What each form of this session sends back, and no other site can know."""
        return self._sign("csrf", session)

    def is_csrf(self, given: str, session: str) -> bool:
        return _same(given, self.csrf(session))

    def issue(self, purpose: str) -> str:
        expiry = str(int(time.time()) + LIFE[purpose])
        return f"{expiry}.{self._sign(purpose, expiry)}"

    def is_live(self, purpose: str, given: str) -> bool:
        expiry, _, signature = given.partition(".")
        return _same(signature, self._sign(purpose, expiry)) and time.time() < int(expiry)

    def _sign(self, purpose: str, text: str) -> str:
        signature = hmac.digest(self._token, f"{purpose} {text}".encode(errors="replace"), "sha256")
        return signature[:16].hex()  # half of the hash, as RFC 2104 section 5 allows


def _same(given: str, expected: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, expected)
