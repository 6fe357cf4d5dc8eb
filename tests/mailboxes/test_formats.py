"""The commands, on mail as a real Dovecot stores it."""

import subprocess

import pytest

from filterd.cli import main
from filterd.mail.read import read
from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.programs import require

HAM = mail.ham()


@pytest.fixture(scope="module")
def store():
    def output(*command, input=None):
        return subprocess.run(command, input=input, check=True, capture_output=True).stdout

    def store(name):
        """The mailbox, and the file in it that holds HAM."""
        settings = [f"mail_location={name if 'dbox' in name else 'maildir'}:~/{name}"]
        if name == "mail_crypt":
            key = output(require("openssl"), "ecparam", "-name", "prime256v1", "-genkey")
            public = output("openssl", "pkey", "-pubout", input=key).decode()
            settings += ["mail_plugins=mail_crypt", f"plugin/mail_crypt_global_public_key={public}"]
            settings += ["plugin/mail_crypt_save_version=2"]
        elif "dbox" not in name:
            settings += ["mail_plugins=zlib", f"plugin/zlib_save={name}"]
        options = [f"-o{setting}" for setting in settings]
        output("doveadm", "-c", dovecot.home / "dovecot.conf", *options, "save", "-u", "alice", input=HAM)
        folder = dovecot.maildir().with_name(name)
        return folder, next(path for pattern in ("*,S=*", "[um].1") for path in folder.rglob(pattern))

    with Dovecot() as dovecot:
        yield store


@pytest.fixture
def run(tmp_path, capsys):
    config = Daemon(tmp_path).config
    return lambda *arguments: (main([*map(str, arguments), "--config", str(config)]), *capsys.readouterr())


@pytest.mark.parametrize("name", ["gz", "bz2", "zstd"])
def test_a_compressed_maildir_is_read(store, run, name):
    folder, file = store(name)
    assert HAM[:20] not in file.read_bytes()
    assert "Learned 1 ham" in run("learn", folder)[1]
    for command in (["reports", "list"], ["check", folder], ["explain", file], ["report", "ham", file]):
        status, out, _ = run(*command, "--json")
        assert status == 0 and read(HAM).id in out


@pytest.mark.parametrize(
    ("name", "cause"),
    [("lz4", "LZ4"), ("mail_crypt", "mail_crypt"), ("sdbox", "sdbox"), ("mdbox", "mdbox"), ("deflate", "like mail")],
)
def test_what_no_library_reads_is_refused_by_name_and_teaches_nothing(store, run, tmp_path, name, cause):
    folder, file = store(name)
    (spam := tmp_path / "spam.eml").write_bytes(mail.spam())
    for command in (
        ["learn", folder],
        ["learn", folder, "--dry-run"],
        ["learn", "--ham", file, "--spam", spam],
        ["eval", "--ham", folder, "--spam", spam],
        ["check", folder],
        ["explain", file],
        ["report", "ham", file],
    ):
        status, _, errors = run(*command)
        assert status == 1 and cause in errors.replace(str(folder), "")
    assert Daemon(tmp_path).labels() == {read(mail.spam()).id: "spam"}
