from filterd.config import Settings
from filterd.evaluation.models import MODELS
from filterd.mail.read import read
from tests.support.mail import spam


def test_as_in_the_daemon_a_message_counts_once_and_with_its_last_label():
    mail, often, once = read(spam()), MODELS["default"](Settings()), MODELS["default"](Settings())
    for is_spam in (False, False, True, True):
        often.learn(mail, is_spam)
    once.learn(mail, True)
    assert bytes(often.counts.buffer) == bytes(once.counts.buffer)
