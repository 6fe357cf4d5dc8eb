import pytest

from filterd.config.feedback import Feedback
from filterd.config.types import Mailbox
from filterd.policy.report_addresses import label_of, without_secrets
from filterd.values import Envelope
from tests.support.mail import message


def test_a_secret_is_hidden_among_the_recipients_that_a_milter_sees():
    secret, person = "spam-k3v9@example.com", "reader@example.com"
    envelope = Envelope("milter", recipients=(secret.upper(), person))
    raw, envelope = without_secrets(message("text", to=secret), envelope, Feedback(spam_addresses=(secret,)))
    assert raw == message("text", to="report@invalid")
    assert envelope.recipients == ("report@invalid", person)


@pytest.mark.parametrize("written", ["ham-k3v9+x@bücher.example", "HAM-k3v9@xn--bcher-kva.example"])
def test_a_secret_is_known_and_hidden_however_it_is_spelled(written):
    feedback = Feedback(ham_addresses=(Mailbox("ham-k3v9@Bücher.example."),))
    assert label_of(written, feedback) == label_of(f"{written}.", feedback) == "ham"
    assert b"k3v9" not in without_secrets(message("text", to=written), Envelope("milter"), feedback)[0]
