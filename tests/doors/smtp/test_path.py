import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.config.types import Domain
from filterd.doors.smtp.path import BadCommand, parse
from tests.support.smtp_properties import check_path
from tests.support.wire import SOURCE_ROUTES


@pytest.mark.parametrize(
    ("argument", "line"),
    [
        ("FROM:<>", "MAIL FROM:<>"),
        ("from: <A@Example.org>  size=10", "MAIL FROM:<A@Example.org> size=10"),
        ("FROM:a@example.org BODY=8BITMIME", "MAIL FROM:<a@example.org> BODY=8BITMIME"),
        ('FROM:<"a> \\" b"@example.org>', 'MAIL FROM:<"a> \\" b"@example.org>'),
        ("FROM:<a@example.org> AUTH=boss@example.com RET=FULL", "MAIL FROM:<a@example.org> RET=FULL"),
    ],
)
def test_a_lax_argument_is_passed_on_in_the_proper_form(argument, line):
    assert parse("FROM", argument).line("MAIL FROM") == line


@pytest.mark.parametrize(
    "argument",
    ["", "TO:", "TO:<>", "FROM:<a@b>", "TO:<a@b", "TO:<a@b>x", 'TO:<"a@b>', "TO:<a\rb@c>", "TO:<a@b> ORCPT=\0"],
)
def test_a_malformed_path_is_a_syntax_error(argument):
    with pytest.raises(BadCommand, match=r"^501"):
        parse("TO", argument)


@pytest.mark.parametrize("parameter", ["XVERP", "NOTIFY=NEVER", "ſize=1"])
def test_an_unknown_parameter_does_not_reach_the_relay(parameter):
    with pytest.raises(BadCommand, match=r"^555"):
        parse("FROM", f"FROM:<a@example.org> {parameter}")


@pytest.mark.parametrize("address", [*SOURCE_ROUTES, "a@\N{KELVIN SIGN}.example"])
def test_an_address_that_could_lead_elsewhere_is_not_local(address):
    assert not parse("TO", f"TO:<{address}>").is_within(["example.com", "k.example"])


@pytest.mark.parametrize(
    "address",
    [
        "a+b@EXAMPLE.com",
        '"a b"@example.com',
        "Postmaster",
        "zoë@Bücher.example",
        "a@xn--bcher-kva.example",
        "a@example.com.",
    ],
)
def test_a_plain_address_in_a_listed_domain_is_local(address):
    assert parse("TO", f"TO:<{address}>").is_within(["example.com", Domain("bücher.example")])


PARTS = [*(bytes([byte]) for byte in b'<>"\\@%! a\r\0\xff'), b"@example.com", b" ORCPT=", b" SIZE=", "²".encode()]


@given(st.sampled_from([b"TO:", b"TO:<", b"FROM:<"]), st.lists(st.sampled_from(PARTS)), st.sampled_from([b"", b">"]))
def test_any_argument_is_refused_or_passed_on_as_one_equal_command(start, parts, end):
    check_path(start + b"".join(parts) + end)
