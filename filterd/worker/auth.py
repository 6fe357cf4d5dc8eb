"""Who is asking: the administrator, a script that may only report, or a stranger."""

import hmac
from pathlib import Path

from filterd.store import state
from filterd.values import Rank


class Auth:
    def __init__(self, folder: Path) -> None:
        self.tokens = [state.read_secret(folder / name) for name in (state.REPORT_TOKEN, state.ADMIN_TOKEN)]
        self._report, self.admin = (token.encode() for token in self.tokens)

    def rank(self, token: str) -> Rank | None:
        given = token.strip().encode(errors="replace")
        if hmac.compare_digest(given, self.admin):
            return Rank.ADMIN
        return Rank.USER if hmac.compare_digest(given, self._report) else None
