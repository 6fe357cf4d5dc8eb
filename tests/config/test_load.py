import runpy
from pathlib import Path

import pytest

from filterd.config import Settings
from filterd.config.load import load
from filterd.errors import FilterdError

ROOT = Path(__file__).parents[2]
CLEAN = "# Größe\nworkers: 2\nhttp:\n  listen: 127.0.0.1:8080\nlimits:\n  message_size: 10MB\n  idle_time: 2m\n"


@pytest.fixture
def loaded(tmp_path):
    def loaded(text):
        (tmp_path / "filterd.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "filterd.yaml")

    return loaded


def test_the_shipped_file_and_an_empty_one_give_the_defaults(loaded):
    assert loaded("") == Settings()
    assert load(ROOT / "config/filterd.yaml") == loaded(
        "milter: {listen: 11381}\ndelivery: {listen: 11383, relay: 24}\nfeedback: {spool: /var/spool/filterd}"
    )


def test_the_reference_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == runpy.run_path(ROOT / "docs/settings.py")["page"]()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("workers: 2", 'workers: "2"'),
        CLEAN.replace("127.0.0.1:8080", "8080"),
        CLEAN.replace("10MB", "10 MiB").replace("2m", "120"),
        CLEAN + "lists:\n",
        CLEAN + "action: Headers\n",
    ],
)
def test_a_file_means_the_same_however_it_is_saved_or_typed(loaded, text):
    settings = loaded(text)
    assert settings == loaded(CLEAN)
    assert (settings.limits.message_size, settings.limits.idle_time, settings.http.listen.port) == (10 << 20, 120, 8080)


def test_a_relative_path_starts_at_the_file(loaded, tmp_path):
    assert loaded("state: here").state == tmp_path / "here"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("smtp: {lisen: 25}", "unknown setting `smtp.lisen`"),
        ("workers: many", "workers: expected an integer, got text"),
        ("workers: 0", "workers: expected an integer >= 1"),
        ("workers: 1\nworkers: 2", "line 2: `workers` is given twice"),
        ("smtp:\n\tlisten: 25", "use spaces, not tabs"),
        ("smtp:\n\xa0\xa0listen: 25", "\\xa0\\xa0listen"),
        ("http:\n  listen: [::1]:80", "IPv6 address in quotes"),
        ("http: {listen: 127.0.0.1}", "http.listen: expected HOST:PORT"),
        ("milter: {}", "`milter.listen` is required"),
        ("limits: {idle_time: soon}", "limits.idle_time: expected a time"),
        ("limits: {message_size: 1GB}", "limits.buffered: must be at least"),
        ("lists: {block: {domains: ['*.example.org']}}", "lists.block.domains[0]: expected one domain"),
        ("history: {max_age: 6M}", "minutes or months"),
        ("history: {max_age: 9999999d}", "history.max_age: expected a time"),
        (f"history: {{max_messages: {10**20}}}", "history.max_messages: expected an integer <="),
        ("state: ~no-such-user/state", "state: ~no-such-user is not known"),
        ("state: ${NO_SUCH_VARIABLE}/state", "state: ${NO_SUCH_VARIABLE} is not known"),
        pytest.param("state: " + "[" * 1000, "nested too deeply", id="deep"),
        ("workers:\xa02\naction: reject", "no-break space"),
        ("database: mysql://here", "postgresql://"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_cause(loaded, text, cause):
    with pytest.raises(FilterdError) as raised:
        loaded(text)
    assert cause in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("smtp: {local_domains: example.org}", "smtp: {local_domains: [example.org]}"),
        ("smtp: {xforward_from: 192.0.2.1}", "smtp: {xforward_from: [192.0.2.1]}"),
        ("learning:\n  ignore: ann, bob", "learning: {ignore: [ann, bob]}"),
        ("lists: {block: {senders: a@example.org}}", "lists: {block: {senders: [a@example.org]}}"),
        (
            "feedback: {imap: {host: example.org, user: a, password_file: p}}",
            "feedback: {imap: [{host: example.org, user: a, password_file: p}]}",
        ),
    ],
)
def test_a_list_needs_no_brackets(loaded, typed, clean):
    assert loaded(typed) == loaded(clean) != Settings()


@pytest.mark.parametrize("password", ["top@secret", "top/secret"])
def test_a_password_that_would_be_misread_is_refused_and_not_shown(loaded, password):
    with pytest.raises(FilterdError, match="%40") as raised:
        loaded(f"database: postgresql://filterd:{password}@127.0.0.1/filterd")
    assert "secret" not in str(raised.value)
    assert loaded("database: postgresql://filterd:top%40secret@127.0.0.1/filterd?user=a@b").database
