from filterd.config import Learning, Settings
from filterd.evaluation.models import MODELS
from filterd.mail.read import read
from tests.support.mail import ham, spam


def test_as_in_the_daemon_a_message_counts_once_and_with_its_last_label():
    mail, often, once = read(spam()), MODELS["default"](Settings()), MODELS["default"](Settings())
    for is_spam in (False, False, True, True):
        often.learn(mail, is_spam)
    once.learn(mail, True)
    assert bytes(often.counts.buffer) == bytes(once.counts.buffer)


def test_old_reports_expire_and_the_live_state_is_not_touched(tmp_path):
    model = MODELS["default"](
        Settings(state=tmp_path, database="postgresql:///none", learning=Learning(max_reports=100))
    )
    for number in range(120):
        model.learn(read(ham(number)), False)
    assert model.counts.reports == (100, 0)
    scratch = model.learner.settings.state
    del model
    assert not scratch.exists() and not list(tmp_path.iterdir())


def test_a_report_past_the_daily_cap_is_not_learned():
    model = MODELS["default"](Settings(learning=Learning(daily_cap=0.0001)))
    wanted = model.counts.needs[True]
    for number in range(wanted + 5):
        model.learn(read(spam(number)), True)
    assert model.counts.reports == (0, wanted)
