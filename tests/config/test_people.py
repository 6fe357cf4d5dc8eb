import pytest

from filterd.config.load import load
from filterd.errors import FilterdError

SITE = """
action: reject
people:
  domains: example.com, localhost
  aliases:
    Ann@example.com: [asmith, ann.smith@example.org, team+ann@example.com]
overrides:
  - {recipients: asmith@example.com, thresholds: {spam: 8}}
  - {domains: lab.example.org, action: observe}
  - {domains: example.org, action: headers, thresholds: {spam: 4, reject: 20}}
"""


@pytest.fixture
def settings_of(tmp_path):
    def settings_of(text):
        (tmp_path / "filterd.yaml").write_text(text)
        return load(tmp_path / "filterd.yaml")

    return settings_of


def test_logins_and_aliases_lead_to_one_person(settings_of):
    person = settings_of(SITE).person
    names = ["ann", "ANN+x@localhost", "ASmith", "asmith@example.com.", "ann.smith+y@example.org", "team+ann@localhost"]
    assert set(map(person, names)) == {"ann@example.com"}
    others = ["ann@example.net", "team@example.com", ""]
    assert list(map(person, others)) == others


def test_without_settings_only_spellings_of_one_address_are_one_person(settings_of):
    assert list(map(settings_of("").person, ["Ann+x@Example.com", "Ann"])) == ["ann@example.com", "ann"]


@pytest.mark.parametrize(
    ("recipients", "expected"),
    [
        ([], ("reject", 5, 10)),
        (["bob@example.com"], ("reject", 5, 10)),
        (["ann+x@example.com"], ("reject", 8, 10)),
        (["bob@Example.org"], ("headers", 4, 20)),
        (["bob@lab.example.org"], ("observe", 4, 20)),
        (["ann.smith@example.org"], ("headers", 8, 20)),
        (["bob@example.org", "bob@example.com"], ("headers", 5, 20)),
    ],
)
def test_the_most_specific_override_counts_and_the_mildest_of_several_recipients(settings_of, recipients, expected):
    action, thresholds = settings_of(SITE).treatment(recipients)
    assert (action, thresholds.spam, thresholds.reject) == expected


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("people: {aliases: {a@example.com: x, b@example.com: x}}", "x stands for both"),
        ("people: {aliases: {a@example.com: b@example.com, b@example.com: c}}", "b@example.com stands for both"),
        ("overrides: [{action: reject}]", "expected `domains` or `recipients`"),
        ("overrides: [{domains: example.com, thresholds: {spam: 0}}]", "spam: expected"),
        ("proof: {resolver: dns.example.com:53}", "expected an IP address"),
        ("proof: {resolver: 53}", "expected an IP address"),
    ],
)
def test_a_slip_is_named(settings_of, text, error):
    with pytest.raises(FilterdError, match=error):
        settings_of(text)


def test_the_resolver_needs_no_port(settings_of):
    assert str(settings_of("proof: {resolver: '::1'}").proof.resolver) == "[::1]:53"
