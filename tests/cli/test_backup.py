import sqlite3
import threading

import pytest

from tests.support.daemon import Daemon
from tests.support.mail import ham, spam


def test_a_backup_taken_under_load_restores_the_evidence_of_its_moment(start_daemon, database, tmp_path):
    daemon = start_daemon(database=database).train(5)
    evidence, done = {10: daemon.check(spam())["evidence"]}, threading.Event()

    def load():
        while not done.is_set():
            daemon.report("spam", spam(f"load{len(evidence)}"))
            evidence[10 + len(evidence)] = daemon.settle().check(spam())["evidence"]

    loading = threading.Thread(target=load)
    loading.start()
    try:
        saved = daemon.json("backup", tmp_path / "backup")["reports"]
    finally:
        done.set()
        loading.join()
    daemon.report("ham", spam("train1"))
    daemon.stop()  # which leaves a later snapshot
    assert daemon.json("restore", tmp_path / "backup") == {"reports": saved}
    assert daemon.start().check(spam())["evidence"] == evidence[saved]
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600
    assert not list(daemon.state.glob("*.tmp*"))


def test_backup_and_restore_move_a_running_site_to_postgresql(start_daemon, postgres_server, tmp_path):
    old, new = start_daemon().train(5), start_daemon(database=postgres_server.new_database())
    old.report("spam", ham(), "reporter=someone")
    new.report("ham", ham("to be replaced"))
    old.json("backup", tmp_path / "backup")
    new.json("restore", tmp_path / "backup")
    assert new.check(spam()) == old.settle().check(spam())
    assert new.json("reports", "list") == old.json("reports", "list")


@pytest.fixture(scope="module")
def backed_up(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("backup")) as daemon:
        daemon.train(20).json("backup", daemon.home / "backup")
        yield daemon


def from_the_future(path, good):
    path.write_bytes(good)
    with sqlite3.connect(path) as connection:
        connection.execute("UPDATE ledger_version SET version = version + 1")
    connection.close()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path, good: path.write_bytes(b""), "not a backup"),
        (lambda path, good: path.write_bytes(spam()), "damaged"),
        (lambda path, good: path.write_bytes(good[:-8192]), "damaged"),
        (from_the_future, "upgrade"),
    ],
)
def test_what_is_not_a_whole_backup_is_refused_and_changes_nothing(backed_up, tmp_path, make, cause):
    before = backed_up.check(spam())
    make(tmp_path / "file", (backed_up.home / "backup").read_bytes())
    done = backed_up.run("restore", tmp_path / "file", text=True)
    assert done.returncode == 1 and cause in done.stderr and ".tmp" not in done.stderr
    assert backed_up.check(spam()) == before


def test_a_backup_may_have_a_name_that_is_not_utf_8(backed_up, tmp_path):
    assert backed_up.json("backup", tmp_path / "\udcff")["reports"] == 40
    assert (tmp_path / "\udcff").exists()
