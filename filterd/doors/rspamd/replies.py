"""A Decision in Rspamd's terms. Clients copy these into headers and bounces, so they hold no text from the message."""

from typing import Any

from filterd.policy.decision import Decision


def verdict(decision: Decision, *, is_trained: bool) -> dict[str, Any]:
    """The answer to /checkv2."""
    result, fields = decision.scored.result, dict(decision.fields)
    scores = {f"FILTERD_{result.verdict.upper()}": result.score}
    if decision.own_only:
        scores["FILTERD_OUTGOING" if decision.login else "FILTERD_OBSERVING"] = 0.0
    if not (is_trained or result.listed):
        scores["FILTERD_UNTRAINED"] = 0.0
    action = "no action"
    if decision.refusal:
        action = "soft reject" if decision.fate_if_refused == "deferred" else "reject"
    elif "X-Spam-Flag" in fields:
        action = "add header"
        del fields["X-Spam-Status"]  # OpenSMTPD's filter then writes its own
    return {
        "is_skipped": result.verdict == "unscored",
        "score": result.score,
        "required_score": decision.threshold,
        "action": action,
        "symbols": {name: {"name": name, "score": score} for name, score in scores.items()},
        "messages": {"smtp_message": decision.reply.partition(" ")[2]} if decision.refusal else {},
        "milter": {"add_headers": fields, "remove_headers": dict.fromkeys(decision.removals, 0)},  # 0 is all of them
    }


def for_exim(reply: dict[str, Any], reject_score: float) -> bytes:
    """Exim's `spam` condition holds from the score given here. Rspamd gives the one from which it refuses mail."""
    lines = [
        "RSPAMD/1.3 0 EX_OK",
        f"Metric: default; {reply['action'] != 'no action'}; {reply['score']:.2f} / {reject_score:.2f} / 0.0",
        f"Action: {reply['action']}",
        *(f"Symbol: {name}({symbol['score']:.2f})" for name, symbol in reply["symbols"].items()),
        *(f"Message: {text}" for text in reply["messages"].values()),
    ]
    return "".join(f"{line}\r\n" for line in lines).encode()
