"""The metrics of the SMTP and LMTP door."""

from typing import Literal, get_args

from filterd.metrics.shared import Counter, Histogram

Failure = Literal["connect", "greeting", "tls", "xclient", "extension", "timeout", "closed", "protocol"]

RELAY_DURATION = Histogram(
    "filterd_relay_duration_seconds",
    "Time from offering a message to the relay until its answer.",
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30],
)
RELAY_FAILURES = Counter(
    "filterd_relay_failures_total", "Times that the relay could not be used.", reason=get_args(Failure)
)
REFUSALS = Counter(
    "filterd_smtp_refusals_total",
    "Commands and connections that the proxy itself refused, other than at a limit.",
    reason=["not_local", "untrusted", "proxy_header", "tls", "errors", "mixed_report", "bad_report", "fault"],
)
