import pytest

from filterd.config.types import Domain, Duration, Mailbox


@pytest.mark.parametrize(("text", "seconds"), [("5mins", 300), ("2 hrs", 7200), ("3wks", 1814400), ("10secs", 10)])
def test_a_duration_may_have_a_usual_abbreviation(text, seconds):
    assert Duration(text) == seconds


@pytest.mark.parametrize("text", ["3wee", "2hou", "5ms", "1mo"])
def test_other_units_are_refused(text):
    with pytest.raises(ValueError, match="expected a time"):
        Duration(text)


@pytest.mark.parametrize("text", ["*.bücher.example", "bü cher.example", "a..example", "\ufffd.example"])
def test_what_cannot_be_a_domain_is_refused(text):
    for kind, value in (Domain, text), (Mailbox, f"a@{text}"):
        with pytest.raises(ValueError, match="expected one"):
            kind(value)
