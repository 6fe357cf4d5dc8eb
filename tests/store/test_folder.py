import shutil

from filterd.store import folder
from filterd.store.sqlite import Sqlite
from tests.support.host import Host


def test_a_backup_is_whole_before_it_is_closed_since_closing_reports_no_full_disk(tmp_path, monkeypatch):
    host, left_open = Host(tmp_path / "state").train(3), []
    with monkeypatch.context() as patch:
        patch.setattr(Sqlite, "close", lambda self: left_open.append(self))
        folder.back_up(host.ledger, tmp_path / "backup")
    shutil.copy(tmp_path / "backup", tmp_path / "copy")
    assert folder.restore(host.ledger, tmp_path / "copy") == 6
