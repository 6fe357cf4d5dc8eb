from filterd.config.feedback import Feedback
from filterd.report_addresses import without_secrets
from filterd.values import Envelope
from tests.support.mail import message


def test_a_secret_is_hidden_among_the_recipients_that_a_milter_sees():
    secret, person = "spam-k3v9@example.com", "reader@example.com"
    envelope = Envelope("milter", recipients=(secret.upper(), person))
    raw, envelope = without_secrets(message("text", to=secret), envelope, Feedback(spam_addresses=(secret,)))
    assert raw == message("text", to="report@invalid")
    assert envelope.recipients == ("report@invalid", person)
