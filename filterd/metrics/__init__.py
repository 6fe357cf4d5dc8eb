"""The metrics that do not belong to one door. No label holds anything from a message.

`shared` keeps their values across processes. It may use the settings and `values`.
"""

from typing import get_args

from filterd import __version__, config
from filterd.metrics.shared import Age, Counter, Gauge, Histogram, ProcessMemory, ProcessTime
from filterd.values import LABELS, Verdict

DOORS = [protocol for door in config.DOORS for protocol in door.protocols]
VERDICTS = get_args(Verdict)

INFO = Gauge("filterd_build_info", "Always 1.", version=[__version__])
STARTED = Gauge("filterd_start_time_seconds", "When the daemon started.")
RESTARTS = Counter("filterd_restarts_total", "Processes replaced after they died or hung.", role=["worker", "learner"])
RELOAD_FAILED = Gauge("filterd_reload_failed", "1 if the last reload left the old settings in force.")
LOG_DROPPED = Counter("filterd_log_dropped_total", "Log lines dropped because they could not be written at once.")
CPU = ProcessTime("process_cpu_seconds_total", "CPU time of all of the daemon's processes.")
MEMORY = ProcessMemory("process_resident_memory_bytes", "RAM of all of its processes, with shared pages counted once.")

MESSAGES = Counter("filterd_messages_total", "Messages checked.", door=DOORS, verdict=VERDICTS)
DELIVERED = Counter("filterd_delivered_total", "Messages that a mail door passed on.", verdict=VERDICTS)
PERSONAL = Counter("filterd_personal_verdicts_total", "Verdicts with a personal clue.", verdict=VERDICTS)
REJECTED = Counter("filterd_rejected_total", "Messages refused as spam.")
SCORES = Histogram("filterd_score", "The spread of scores.", [-10, -5, -2.5, 0, 2.5, 5, 7.5, 10, 15])
SCORING = Histogram(
    "filterd_scoring_duration_seconds",
    "Time to read and score a message.",
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1],
)
UNREADABLE = Counter(
    "filterd_unreadable_total", "Messages that could not be read.", cause=["time", "memory", "crash", "repeat"]
)
PROOFS = Counter("filterd_proofs_total", "Checks of DKIM and SPF.", result=["dkim", "spf", "none", "failed"])
OUTGOING = Counter("filterd_outgoing_messages_total", "Messages from accounts that have logged in.", verdict=VERDICTS)
OUTGOING_RUN = Counter("filterd_outgoing_spam_over_limit_total", "Spam from accounts that are at outgoing.spam_limit.")

CONNECTIONS = Gauge("filterd_connections", "Open client connections.")
BUFFERED = Gauge("filterd_buffered_bytes", "Mail held in memory.")
LIMITED = Counter(
    "filterd_limit_hits_total",
    "Refusals at a limit, by the name of its setting.",
    limit=[
        "message_size",
        "recipients",
        "connections",
        "connections_per_client",
        "buffered",
        "idle_time",
        "message_time",
    ],
)
PROTOCOL_ERRORS = Counter("filterd_protocol_errors_total", "Requests that a door could not parse.", door=DOORS)

REPORTS = Counter(
    "filterd_reports_total",
    "Reports that changed the model, by the verdict that the history has for the message. Imports are not counted.",
    label=LABELS,
    verdict=["ham", "unsure", "spam", "unknown"],
)
REFUSED = Counter("filterd_reports_refused_total", "Reports not taken.", reason=["ignored", "outranked", "daily_cap"])
REPORT_AGE = Age("filterd_last_report_age_seconds", "Time since the latest live report was made; 0 if there is none.")
MODEL_REPORTS = Gauge("filterd_model_reports", "Live reports in the counts.", label=LABELS)
MODEL_SILENT = Gauge("filterd_model_silent_messages", "Unreported messages in the counts.", label=LABELS)
REFIT_TIME = Counter("filterd_refit_cpu_seconds_total", "CPU time spent on weighing reports and silence again.")
MODEL_NEEDS = Gauge("filterd_model_reports_needed", "Reports still wanted before anything is flagged.", label=LABELS)
MODEL_READY = Gauge("filterd_model_ready", "1 once the model has enough of both classes to flag spam.")
MODEL_SLOTS = Gauge("filterd_model_slots_used", "Slots of the counts that are not zero, as of the last snapshot.")

TRIAL_MESSAGES = Counter(
    "filterd_trial_messages_total",
    "Messages that the filter in charge has also judged, by its verdict and by filterd's.",
    other=LABELS,
    verdict=["ham", "unsure", "spam"],
)
TRIAL_REPORTS = Counter(
    "filterd_trial_reports_total",
    "Reports of such messages, by which filter they show to have been right.",
    right=["filterd", "other", "both", "neither"],
)

LEDGER_UP = Gauge("filterd_ledger_up", "1 if the ledger answered when it was last read.")
LEDGER_LAG = Age("filterd_ledger_lag_seconds", "Time since the counts were last known to hold the whole ledger.")
SNAPSHOT_AGE = Age("filterd_snapshot_age_seconds", "Time since the snapshot was last known to match the counts.")
WRITE_FAILURES = Counter(
    "filterd_write_failures_total", "Writes to the state that failed.", store=["ledger", "snapshot", "history"]
)
TURNED_AWAY = Counter("filterd_turned_away_total", "Attempts that ended before scoring, as at MAIL or RCPT.")
HISTORY_DROPPED = Counter("filterd_history_dropped_total", "Messages left out of the history because it fell behind.")
