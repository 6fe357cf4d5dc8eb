"""No order of commands, starts and accidents loses what has been learned."""

import json
import os
import pty
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from filterd.cli import main
from filterd.control.requests import Backup, Erase, Restore
from filterd.errors import Damaged, FilterdError
from filterd.store import files, state
from tests.support.daemon import Daemon
from tests.support.host import Host
from tests.support.mail import ham, message, spam
from tests.support.programs import lacking


@pytest.fixture
def site(tmp_path):
    """A daemon that has not been started."""
    daemon = Daemon(tmp_path)
    yield daemon
    daemon.stop()


@pytest.fixture
def run(site, capsys):
    """A command in this process, which is quicker. Gives its JSON, or its error as text."""

    def run(command, *arguments):
        status = main([command, "--config", str(site.config), "--json", *map(str, arguments)])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


@pytest.mark.parametrize("seed", range(int(os.environ.get("FILTERD_SEQUENCES", 2))))
def test_no_sequence_refuses_a_good_backup_takes_a_damaged_one_or_empties_one(site, run, seed):
    chance, file, letter = random.Random(seed), site.home / "backup", site.home / "letter"
    live, saved = {}, None  # the sender of each reported message, in the ledger and in the backup

    def start_or_stop():
        if not site.process or site.process.poll() is not None:
            site.start()
            return
        chance.choice([site.stop, site.kill])()
        with state.locked(site.state, timeout=20):  # until the last of its processes has died
            pass

    def report():
        sender = f"sender{chance.randrange(2)}@example.net"
        letter.write_bytes(message(f"text {chance.random()}", sender=sender))
        live[run("report", chance.choice(["ham", "spam"]), letter)["id"]] = sender

    def erase():
        sender = f"sender{chance.randrange(2)}@example.net"
        gone = [id for id in live if live[id] == sender]
        assert run("erase", "--address", sender)["reports"] == len(gone)
        for id in gone:
            del live[id]

    def back_up():
        nonlocal saved
        if saved and not live:
            assert "is kept" in run("backup", file)
        else:
            assert run("backup", file)["reports"] == len(live)
            saved = dict(live)

    def restore():
        assert run("restore", file) == {"reports": len(saved)}
        live.clear()
        live.update(saved)

    def restore_damaged():
        data = bytearray(file.read_bytes())
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        letter.write_bytes(data[: chance.choice([len(data), chance.randrange(len(data))])])
        assert "damaged" in run("restore", letter)

    def lose_ledger():
        site.stop()
        run("rebuild")  # which leaves a snapshot, and no log
        os.truncate(site.state / "ledger.db", chance.choice([0, 5000]))
        assert "filterd restore" in run("backup", file)
        restore()

    report()
    back_up()
    for step in chance.choices(
        [start_or_stop, report, erase, back_up, restore, restore_damaged, lose_ledger], [1, 4, 3, 4, 2, 1, 1], k=16
    ):
        step()
        listed = run("reports", "list")
        assert isinstance(listed, list) and {each["id"] for each in listed} == live.keys(), (step.__name__, listed)
    restore()


def test_a_backup_on_its_way_outlasts_a_start_an_erasure_and_tidying(tmp_path):
    host = Host(tmp_path).train(2)
    with files.scratch(tmp_path / state.TRANSFER) as file:
        name = os.path.relpath(file.name, tmp_path)
        host.ask(Backup(name))
        host.crash()
        host.ask(Erase("someone@example.com", dry_run=False))
        host.learner.maintenance.tidy()
        assert host.ask(Restore(name)) == 4
    host.ask(Backup(name))  # as if its command had been killed
    host.learner.maintenance.tidy()
    assert not list(tmp_path.glob("transfer*"))


def test_restores_succeed_all_through_a_start_and_erasures(site, run):
    Host(site.state).train(2).close()
    run("backup", site.home / "backup")
    with ThreadPoolExecutor() as pool:
        others = pool.submit(lambda: [site.start(), *(site.json("erase", "--address", "a@example.net") for _ in "12")])
        while not others.done():
            assert run("restore", site.home / "backup") == {"reports": 4}
            threading.Event().wait(0.05)  # or the daemon might never get the lock
        others.result()


def test_a_command_waits_for_a_daemon_that_has_the_lock_and_no_socket_yet(site, run, monkeypatch):
    site.start()
    (site.state / "control").rename(site.state / "later")
    threading.Timer(0.3, (site.state / "later").rename, [site.state / "control"]).start()
    assert run("status")["running"]


@pytest.mark.parametrize(
    "lose", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")], ids=["gone", "empty"]
)
def test_a_lost_ledger_stops_the_start_until_the_administrator_chooses(site, run, lose):
    Host(site.state).train(2).close()
    snapshot = (site.state / "snapshot").read_bytes()
    lose(site.state / "ledger.db")
    done = site.run("serve", text=True)
    assert done.returncode == 1 and "filterd restore" in done.stderr and "Traceback" not in done.stderr
    assert "empty or missing" in run("status")
    assert hash((site.state / "snapshot").read_bytes()) == hash(snapshot)
    (site.state / "snapshot").unlink()
    assert run("status")["reports"] == {"ham": 0, "spam": 0}


def test_a_new_postgresql_database_is_a_lost_ledger_unless_the_site_is_moving_there(tmp_path, postgres_server):
    Host(tmp_path / "shared", database=postgres_server.new_database()).train(1).close()
    with pytest.raises(Damaged, match="empty or missing"):
        Host(tmp_path / "shared", database=postgres_server.new_database())
    Host(tmp_path / "moving").train(1).close()
    assert Host(tmp_path / "moving", database=postgres_server.new_database()).counts.reports == (0, 0)


def test_a_restore_over_damage_that_a_running_daemon_cannot_mend_says_what_to_do(site, run):
    Host(site.state).train(2).close()
    run("backup", site.home / "backup")
    data, id = (site.state / "ledger.db").read_bytes(), run("reports", "list")[0]["id"].encode()
    (site.state / "ledger.db").write_bytes(data.replace(id, id[::-1], 1))
    site.start()
    assert "is damaged" in site.run("doctor", text=True).stdout
    assert "stop filterd, then run `filterd restore`" in run("restore", site.home / "backup")
    site.stop()
    assert run("restore", site.home / "backup") == {"reports": 4}


def test_forgetting_everything_needs_a_yes(site, run):
    Host(site.state).train(1).close()
    assert site.run("reports", "forget", "--all", input=b"yes\n").returncode == 1
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\nyes\n")
    assert site.run("reports", "forget", "--all", stdin=terminal).returncode == 1
    assert site.json("reports", "forget", "--all", stdin=terminal) == {"forgotten": 2}
    os.close(keyboard)
    os.close(terminal)
    Host(site.state).train(1).close()
    assert run("reports", "forget", "--all", "--yes") == {"forgotten": 2}


@pytest.mark.parametrize(
    "line",
    ["status", "reports list", "rebuild", "erase --address a@example.com", "backup copy", "check mail", "explain mail"],
)
def test_a_command_that_stores_nothing_makes_no_state_folder(site, run, monkeypatch, line):
    monkeypatch.chdir(site.home)
    (site.home / "mail").write_bytes(spam())
    assert not isinstance(run(*line.split()), str)
    assert not site.state.exists()


def test_root_makes_no_state_folder_for_another_user(site, run, monkeypatch):
    if os.geteuid():
        lacking("only root can give a folder away")
    monkeypatch.setattr(state, "SERVICE_USER", "nobody")
    with pytest.raises(FilterdError, match="run this command as nobody"):
        state.refuse_making_for_another(site.state, default=site.state)
    (site.home / "mail").write_bytes(ham())
    os.chown(site.home, 65534, -1)
    assert "run this command as nobody" in run("report", "ham", site.home / "mail")
    assert not site.state.exists()
