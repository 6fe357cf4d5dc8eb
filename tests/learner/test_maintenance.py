import psutil
import pytest

from filterd.control.requests import GetStatus
from filterd.errors import Unavailable
from filterd.store import postgres
from tests.support.host import Host, replayed
from tests.support.mail import spam


def test_a_database_that_has_frozen_is_given_up_and_tried_again(tmp_path, postgres_server, monkeypatch):
    host = Host(tmp_path, database=postgres_server.new_database()).train(1)
    frozen = []

    def freeze():
        host.ledger.database.close()
        frozen.append(psutil.Process(host.ledger.database.query("SELECT pg_backend_pid()")[0][0]))
        frozen[-1].suspend()

    try:
        with monkeypatch.context() as impatient:
            impatient.setattr(postgres, "STATEMENT_TIMEOUT", 1)
            freeze()
            host.learner.maintenance.follow()
            assert "no answer" in host.ask(GetStatus()).ledger_error
            freeze()
            with pytest.raises(Unavailable, match="no answer"):
                host.report(spam(), "spam")
    finally:
        for process in frozen:
            process.resume()
    assert host.report(spam(), "spam").changed
    assert host.fingerprint() == replayed(host.ledger)
