"""Flipped bits and truncations, all over a backup and a ledger."""

import contextlib
import random
import sqlite3

import pytest
from msgspec.structs import replace

from filterd.config import Settings
from filterd.control.requests import Backup, Erase, Rebuild, Restore
from filterd.doctor import model
from filterd.doctor.findings import Fault
from filterd.errors import Damaged, FilterdError, Unavailable
from filterd.store import backup, location, snapshot
from filterd.store.sqlite import Sqlite
from filterd.values import user
from tests.support.host import Host
from tests.support.mail import ham, spam
from tests.support.release import unpack_release

FLIPS = 100  # besides those in the header


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


def damages(data):
    """Most of a small file is unused, so the bits are chosen in and beside the bytes that are not zero."""
    chance = random.Random(0)
    used = [at for at in range(100, len(data)) if any(data[at - 1 : at + 2])]
    for at in [*range(16, 100), *chance.choices(used, k=FLIPS)]:
        bit = at * 8 + chance.randrange(8)
        yield f"bit {bit}", flipped(data, bit)
    for size in [1, 99, *range(0, len(data), 4096), *chance.sample(range(len(data)), 10), len(data) - 1]:
        yield f"size {size}", data[:size]


def contents(ledger):
    with contextlib.closing(ledger.database):
        return [replace(entry, seq=0) for entry in ledger.live(ledger.head())]


def restorable(path, data):
    """The reports that a restore would give, or None if it refuses, as it must do for good."""
    path.write_bytes(data)
    try:
        with backup.opened(path) as source:
            return contents(source)
    except FilterdError as error:
        assert not isinstance(error, Unavailable), error
        return None


def doctor(settings):
    try:
        list(model.check(settings))
    except Fault as fault:
        return fault.args[0]
    return ""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("site") / "state").train(4)
    host.report(ham(), "ham", user("one@example.com"))
    host.report(ham(), "spam", user("two@example.com"))
    host.ask(Backup("../backup"))
    host.close()
    return host.settings.state.parent


def test_every_damaged_backup_is_refused(site, tmp_path):
    good = (site / "backup").read_bytes()
    assert len(restorable(tmp_path / "copy", good)) == 9
    own_fields = [(f"bit {bit}", flipped(good, bit)) for bit in range(60 * 8, 72 * 8)]
    cases = [*damages(good), *own_fields, ("longer", good + bytes(4096))]
    assert [name for name, data in cases if restorable(tmp_path / "copy", data) is not None] == []


def test_a_backup_without_a_checksum_loses_no_report_and_changes_no_label_unseen(tmp_path):
    good = (unpack_release(tmp_path) / "backup").read_bytes()
    labels = [(entry.report.id, entry.report.label) for entry in restorable(tmp_path / "copy", good)]
    for name, data in damages(good):
        if (entries := restorable(tmp_path / "copy", data)) is not None:
            assert name.startswith("bit")
            assert [(entry.report.id, entry.report.label) for entry in entries] == labels, name


def test_damage_to_a_ledger_is_found_or_harmless_and_a_restore_mends_it(site, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)  # for speed
    settings, good = Settings(state=tmp_path / "state"), (site / "state/ledger.db").read_bytes()
    expected = restorable(tmp_path / "copy", (site / "backup").read_bytes())
    settings.state.mkdir()
    header, _ = snapshot.read(site / "state/snapshot")
    path, found = settings.state / "ledger.db", 0
    with backup.opened(tmp_path / "copy") as source:
        for name, data in damages(good):
            path.write_bytes(data)
            with (settings.state / "snapshot").open("wb") as file:
                snapshot.write(file, header, b"")  # without the counts, which would take long to read
            problem = doctor(settings)
            found += bool(problem)
            (tmp_path / "new").unlink(missing_ok=True)
            with contextlib.closing((ledger := location.open_ledger(settings)).database):
                try:
                    if not ledger.head().seq:
                        location.refuse_lost_ledger(settings)
                    backup.write(ledger, tmp_path / "new")
                except FilterdError:
                    assert problem, name
                else:
                    assert restorable(tmp_path / "new", (tmp_path / "new").read_bytes()) == expected, name
            if "put it aside" in problem:  # the bit was in the format's version
                path.unlink()
            else:
                assert not problem or "filterd restore" in problem, name
            location.replace_ledger(settings, source)
            assert contents(location.open_ledger(settings)) == expected, name
    assert found > FLIPS / 2


@pytest.mark.parametrize(
    "change",
    [
        "reports SET weight = weight + 1",
        "reports SET reporter = 'x'",
        "reports SET time = 1",
        "excerpts SET parties = 'x'",
    ],
)
def test_a_changed_report_is_never_used_and_a_restore_needs_no_stop(tmp_path, database, change):
    host = Host(tmp_path, database=database).train(2)
    host.ask(Backup("backup"))
    host.ledger.database.query(f"UPDATE {change} WHERE seq = 1 RETURNING seq")
    for request in (Backup("next"), Rebuild(), Erase("someone@example.com", dry_run=False)):
        with pytest.raises(Damaged, match="filterd restore"):
            host.ask(request)
    assert host.report(spam(), "spam").changed
    host.ask(Restore("backup"))
    assert host.ledger.check() == {"ham": 2, "spam": 2}


@pytest.mark.parametrize("change", ["label = 'spem'", "kind = 'sander'", "time = 'x'", "key = 1 << 60"])
def test_the_doctor_finds_a_damaged_choice(tmp_path, change):
    host = Host(tmp_path)
    host.report(spam(), "spam", user("one@example.com"))
    host.ledger.database.query(f"UPDATE personal SET {change}")
    host.close()
    assert "a personal entry is not as it was written" in doctor(host.settings)


def test_damage_from_before_the_checksums_stops_no_report_and_is_still_found(tmp_path):
    state = unpack_release(tmp_path) / "state"
    host = Host(state)
    host.ledger.database.query("UPDATE reports SET weight = -1 WHERE seq = 1")
    assert host.report(spam(), "spam").changed
    with pytest.raises(Damaged, match="report 1 "):
        host.ledger.check()


def test_another_programs_database_is_no_backup(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "other")) as connection:
        connection.execute("CREATE TABLE notes (text)")
    assert restorable(tmp_path / "copy", (tmp_path / "other").read_bytes()) is None


def test_a_backup_is_whole_before_it_is_closed_since_closing_reports_no_full_disk(tmp_path, monkeypatch):
    host, left_open = Host(tmp_path / "state").train(3), []
    with monkeypatch.context() as patch:
        patch.setattr(Sqlite, "close", lambda self: left_open.append(self))
        backup.write(host.ledger, tmp_path / "backup")
    assert len(restorable(tmp_path / "copy", (tmp_path / "backup").read_bytes())) == 6
