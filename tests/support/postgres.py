"""A real PostgreSQL in a scratch folder."""

import contextlib
import itertools
import os
import shutil
import subprocess

import psycopg

from tests.support.programs import eventually, free_port, kill_family, public_folder, require


class Postgres:
    def __init__(self, home, primary=None):
        self.data, self.port, self.names = home / "data", free_port(), itertools.count()
        self.options = {"user": "nobody" if os.geteuid() == 0 else None, "cwd": home}  # it refuses to run as root
        if self.options["user"]:
            shutil.chown(home, "nobody")
        initdb = [require("initdb", "postgresql"), "-D", self.data, "-U", "filterd", "-A", "trust", "-E", "UTF8", "-N"]
        if primary:
            standby = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
            initdb = [require("pg_basebackup", "postgresql"), "-D", self.data, "-d", primary.url(), *standby]
        subprocess.run(initdb, check=True, capture_output=True, **self.options)

    def put(self, name, text):
        """A private file in the server's folder."""
        (self.data / name).write_text(text)
        (self.data / name).chmod(0o600)
        shutil.chown(self.data / name, self.data.owner())

    def url(self, name="postgres"):
        return f"postgresql://filterd@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"site{next(self.names)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        command = [
            require("postgres", "postgresql"),
            "-D",
            self.data,
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self.options)
        eventually(self._answers, 60)

    def _answers(self):
        assert self.process.poll() is None, "PostgreSQL has exited"
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False

    def kill(self):
        kill_family(self.process)


@contextlib.contextmanager
def postgres(primary=None):
    """A new server, or a standby of `primary`."""
    with public_folder() as home:
        server = Postgres(home, primary)
        server.start()
        try:
            yield server
        finally:
            server.process.send_signal(3)  # SIGQUIT: at once, with no checkpoint
            server.process.wait()
