"""Real servers that are not set up as filterd would have them."""

import contextlib
import subprocess

import psycopg
import pytest

from filterd.control.requests import GetStatus
from filterd.errors import Unavailable, Unusable
from filterd.store import ledger
from filterd.store.database import Schema
from filterd.store.postgres import Postgres
from tests.support.host import Host
from tests.support.mail import message, spam
from tests.support.pem import certificate_and_key
from tests.support.postgres import postgres
from tests.support.programs import require


@pytest.fixture(scope="module")
def server():
    """It acknowledges commits that it writes only 10 seconds later."""
    with postgres() as own:
        with psycopg.connect(own.url(), autocommit=True) as connection:
            for setting in ("synchronous_commit = off", "wal_writer_delay = '10s'", "ssl = on"):
                connection.execute(f"ALTER SYSTEM SET {setting}")
        for name, text in zip(("server.crt", "server.key"), certificate_and_key("localhost"), strict=True):
            own.put(name, text)
        own.kill()
        own.start()
        yield own


def test_an_acknowledged_report_outlasts_a_crash_of_a_server_that_commits_lazily(server, tmp_path):
    host = Host(tmp_path, database=server.new_database())
    ids = {host.report(spam(number), "spam").id for number in range(5)}
    server.kill()
    server.start()
    host.crash()
    assert host.labels().keys() == ids


def test_a_standby_is_passed_over_and_alone_counts_as_down(server, tmp_path):
    url = server.new_database()
    Host(tmp_path / "first", database=url).train(1).close()
    with postgres(primary=server) as standby:
        alone = url.replace(str(server.port), str(standby.port))
        both = url.replace("@", f"@127.0.0.1:{standby.port},")
        assert Host(tmp_path / "both", database=both).report(spam(), "spam").changed
        for each in (alone, f"{alone}?target_session_attrs=any"):
            assert "read-only" in Host(tmp_path / "alone", database=each).ask(GetStatus()).ledger_error


def test_latin1_is_refused_and_the_advice_keeps_every_report(server, tmp_path, monkeypatch):
    with psycopg.connect(server.url(), autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
    with monkeypatch.context() as before:
        before.setattr("filterd.store.postgres.ENCODINGS", ["LATIN1"])
        Host(tmp_path, database=server.url("latin")).import_([(message("免费"), "spam")], name="Größe")
    with pytest.raises(Unusable, match=r"LATIN1.*pg_dump"):
        Host(tmp_path, database=server.url("latin"))
    dump, new = subprocess.check_output([require("pg_dump"), server.url("latin")]), server.new_database()
    subprocess.run([require("psql"), new], input=dump, check=True, capture_output=True)
    assert Host(tmp_path, database=new).ledger.check() == {"ham": 0, "spam": 1}


def test_verify_full_trusts_the_systems_authorities_and_no_others(server, tmp_path, monkeypatch):
    url = server.new_database().replace("127.0.0.1", "localhost") + "?hostaddr=127.0.0.1&sslmode=verify-full"
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(Unavailable, match="certificate verify failed"):
        Postgres(ledger.SCHEMA, url).query("SELECT 1")
    assert Postgres(ledger.SCHEMA, f"{url}&sslrootcert={server.data}/server.crt").query("SELECT 1")
    monkeypatch.setenv("SSL_CERT_FILE", str(server.data / "server.crt"))
    assert Postgres(ledger.SCHEMA, url).query("SELECT 1")


def test_a_host_of_format_1_can_write_no_more_once_another_has_migrated(server):
    url = server.new_database()
    with contextlib.closing(Postgres(Schema("ledger", ledger.SCHEMA.steps[0]), url)) as older:
        assert older.query("UPDATE head SET locked = 0 RETURNING 1")
        ledger.Ledger(Postgres(ledger.SCHEMA, url)).head()
        for cause in ("locked", "upgrade it"):
            with pytest.raises(Unavailable, match=cause):
                older.query("UPDATE head SET locked = 0 RETURNING 1")
