"""`filterd convert`, on files as SpamAssassin and Rspamd take them."""

import json

import pytest

from filterd.cli import main
from filterd.config.load import load

LOCAL_CF = """\
# Partners
required_score 5.0
whitelist_from  Ann@Example.org *@*.example.org   # and their branches
WELCOMELIST_AUTH\tnews-??@bücher.example
ifplugin Mail::SpamAssassin::Plugin::DKIM
  whitelist_from_dkim *@mail.bank.example bank.example
  whitelist_from_dkim *@shop.example mailer.example
endif
whitelist_from_rcvd *@lists.example lists.example
blacklist_from *@*.spam.example gone@example.net example.net *pills*
unblocklist_from gone@example.net
all_spam_to sales@example.com
blacklist_to old-*@example.com
"""
MULTIMAP = """\
# Ours
FRIENDS { type = "from"; filter = "email:domain"; map = "${LOCAL_CONFDIR}/local.d/friends.map"; score = -10.0; }
"OFFICE" = {
  type = ip
  map = ["192.0.2.0/24", "2001:db8::/32"]
  prefilter = true
  action = accept
}
/* HIDDEN { type = "ip"; map = ["198.51.100.1"]; action = "accept"; } */
PESTS {
  type: "header", header: "From", filter: "email:addr", action: "reject",
  map: "regexp;file://$CONFDIR/local.d/pests.map",
  description = <<EOD
Those who { never stop
EOD
}
TRAPS { type = "rcpt"; map = ["trap@example.com", "old.example", "nobody", "*@new.example"]; score = 15; }
HINT { type = "from"; map = ["hint.example"]; score = 1.5; }
LINKS { type = "url"; map = ["link.example"]; action = "reject"; }
IF { type = "from"; map = ["if.example"]; action = "accept"; require_symbols = "R_SPF_ALLOW"; }
FAR { type = "from"; map = ["https://maps.example/a", "/no/such.map"]; action = "reject"; }
OFF { type = "ip"; map = ["203.0.113.0/24"]; action = "accept"; enabled = false; }
"""


@pytest.fixture
def convert(tmp_path, capsys):
    """The lists, and the places that are named. The first file goes with the option."""

    def run(option, files):
        (folder := tmp_path / "local.d").mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name).write_bytes(text.encode())
        arguments = ["convert", option, str(folder / next(iter(files)))]
        assert main(arguments) == 0
        printed = capsys.readouterr()
        (tmp_path / "filterd.yaml").write_text(printed.out)
        assert main([*arguments, "--json"]) == 0
        lists = json.loads(capsys.readouterr().out)["lists"]
        settings = load(tmp_path / "filterd.yaml")
        assert all(
            list(settings.lookup(f"lists.{side}.{kind}")) == lists[side][kind] for side in lists for kind in lists[side]
        )
        return lists, sorted(line.removeprefix(f"{folder}/").split(": ")[0] for line in printed.err.splitlines()[:-1])

    return run


@pytest.mark.parametrize("text", [LOCAL_CF, "\ufeff" + LOCAL_CF.replace("\n", "\r\n")], ids=["plain", "Windows"])
def test_spamassassins_lists_are_carried_over_and_the_rest_is_named(convert, text):
    lists, named = convert("--spamassassin", {"local.cf": text})
    assert lists == {
        "allow": {
            "senders": ["ann@example.org", "*@*.example.org", "news-??@xn--bcher-kva.example", "*@mail.bank.example"],
            "recipients": ["sales@example.com"],
        },
        "block": {"senders": ["*@*.spam.example", "*pills*"], "recipients": ["old-*@example.com"]},
    }
    assert named == sorted(f"local.cf:{number}" for number in (2, 5, 7, 9, 10))


def test_multimap_rules_that_decide_are_carried_over_with_their_maps(convert):
    maps = {
        "friends.map": "example.org # us\n\nweak.example 0.1\n",
        "pests.map": "/^.*@spam\\.example$/i\n/(a|b)@example\\.net/\n/@pills\\./\n",
    }
    lists, named = convert("--rspamd", {"multimap.conf": MULTIMAP, **maps})
    assert lists == {
        "allow": {"senders": ["*@example.org"], "networks": ["192.0.2.0/24", "2001:db8::/32"]},
        "block": {
            "senders": ["*@spam.example", "*@pills.*"],
            "recipients": ["trap@example.com", "*@old.example", "nobody@*"],
        },
    }
    assert named == [
        "friends.map:3",
        *(f"multimap.conf:{number}" for number in (17, 18, 19, 20, 21, 21, 22)),
        "pests.map:2",
    ]


def test_the_whitelist_module_allows_domains_but_not_those_that_it_only_punishes(convert):
    rules = """rules {
        OURS { valid_dmarc = true; domains = ["bank.example", "$LOCAL_CONFDIR/local.d/own.inc"]; score = -7; }
        STRICT { valid_spf = true; blacklist = true; domains = ["forged.example"]; score = 3; }
    }"""
    own = "a.example\nb.example both:1.0\nc.example bl:1.0\nd.example 2.5\n"
    lists, named = convert("--rspamd", {"whitelist.conf": rules, "own.inc": own})
    assert lists == {"allow": {"domains": ["bank.example", "a.example", "b.example", "d.example"]}}
    assert named == ["own.inc:3", "whitelist.conf:3"]


def test_each_line_of_a_bare_map_is_taken_for_what_it_looks_like(convert):
    text = "a@example.net\n@b.example\nc.example\n*.d.example\n203.0.113.7\n[::1]\n/^e@.+$/\n"
    text += "300.1.1.1\nf@g h@i\nSenders\n*\n"
    lists, named = convert("--block", {"map": text})
    assert lists["block"] == {
        "senders": ["a@example.net", "*@b.example", "*.d.example", "e@?*"],
        "domains": ["c.example"],
        "networks": ["203.0.113.7", "[::1]"],
    }
    assert named == ["map:10", "map:11", "map:8", "map:9"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A {\n type = ip;\n", ":3: unexpected end of the file"),
        ('A {\n map = "open\n}', ":2: unexpected '\"'"),
        ("A = " + "[" * 5000, ":1: unexpected '['"),
        ("# nothing\n", "found no entry"),
    ],
    ids=["cut short", "open quote", "deep", "empty"],
)
def test_a_broken_file_gets_its_line_and_no_lists(tmp_path, capsys, text, cause):
    (path := tmp_path / "multimap.conf").write_text(text)
    assert main(["convert", "--rspamd", str(path)]) == 1
    printed = capsys.readouterr()
    assert cause in printed.err and not printed.out
