"""docs/moving.md, followed on a small site with the real Postfix and Rspamd. bench/trial.py does so on a corpus."""

from tests.support import mail
from tests.support.milters import GTUBE
from tests.support.trial import Site, is_junk

# Rspamd's one rule here flags whatever comes from a listed address, rightly or not.
RULE = """
rspamd_config.LISTED = {
    callback = function(task) return task:get_header("From") == "listed@example.net" end,
    score = 7,
}
"""
LISTED = {"sender": "listed@example.net"}


def test_a_trial_changes_no_delivery_and_one_step_puts_filterd_in_charge():
    early = [each for seed in range(20) for each in [("ham", mail.ham(seed)), ("spam", mail.spam(seed, **LISTED))]]
    compared = [
        ("ham", mail.ham("forged", fields="X-Spam: Yes\r\nX-Spam-Flag: YES\r\n")),
        ("spam", mail.spam("forged", fields="X-Spam: No\r\nX-Spam-Status: No\r\n", **LISTED)),
        ("spam", mail.spam("missed")),
        ("ham", mail.ham("flagged", **LISTED)),
        ("spam", mail.spam("refused") + GTUBE),
    ]
    late = [("spam", mail.spam("late")), ("ham", mail.ham("late", **LISTED))]
    with Site({"../rspamd.lua": RULE}, has_rules=False) as site:
        result = site.try_filterd(early, compared, late)
    assert (result.refused, result.wavered) == (1, 0)
    assert "They disagree on 2 of 4 messages." in site.transcript
    assert "filterd was right on 2 of these, and Rspamd on 0." in site.transcript
    assert list(map(is_junk, result.without)) == [False, True]
    assert list(map(is_junk, result.in_charge)) == [True, False]
