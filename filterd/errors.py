"""Failures that a person can act on. Each is one line that names the cause, and is shown without a traceback."""


class FilterdError(Exception):
    """The request is wrong, and would fail again."""


class NotFound(FilterdError):
    """The id names no message that filterd still knows."""


class Refused(FilterdError):
    """The report is well formed, but its reporter may not make it."""


class CapReached(Refused):
    """The reporter has taught as much as one reporter may in a day."""


class Unavailable(FilterdError):
    """A temporary failure. The same request may be sent again."""


class Unusable(Unavailable):
    """A database needs the administrator. The daemon does not start on it, and meanwhile reports must wait."""


class Damaged(Unusable):
    """What is stored is not what was written."""


class TooNew(Unusable):
    """What is stored has the format of a later filterd."""


class BehindHorizon(Unavailable):
    """The ledger no longer has, or never had, the position that it was to be read from."""
