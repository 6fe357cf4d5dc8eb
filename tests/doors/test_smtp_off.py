import json

import pytest

from filterd.config import Settings
from filterd.config.load import load
from filterd.daemon.reload import reload
from filterd.errors import FilterdError
from tests.support.mail import ham
from tests.support.programs import listening


def written(folder, text):
    (folder / "filterd.yaml").write_text(text)
    return folder / "filterd.yaml"


@pytest.mark.parametrize("value", ["false", "off", "Off", '"off"', "{enabled: no}"])
def test_the_door_is_turned_off(tmp_path, value):
    assert list(load(written(tmp_path, f"smtp: {value}")).addresses) == ["http"]


@pytest.mark.parametrize("text", ["", "smtp:", "smtp: on"])
def test_the_door_is_on_otherwise(tmp_path, text):
    assert load(written(tmp_path, text)).addresses["smtp"].port == 10025


def test_any_other_word_is_an_error(tmp_path):
    with pytest.raises(FilterdError, match="smtp: expected"):
        load(written(tmp_path, "smtp: of"))


def test_turning_it_off_takes_a_restart(tmp_path, capfd):
    assert not reload(written(tmp_path, "smtp: off"), Settings(), pytest.fail)
    assert "takes a restart" in capfd.readouterr().err


def test_the_daemon_status_and_doctor_do_without_it(start_daemon):
    daemon = start_daemon(smtp={"enabled": False, "tls": {"certificate": "absent.pem"}})
    assert daemon.check(ham())["id"] and not listening(daemon.smtp_port)
    assert "the SMTP door is off" in daemon.run("status", text=True).stdout
    findings = json.loads(daemon.run("doctor", "--json").stdout)["findings"]
    about_smtp = [each for each in findings if each["check"] in ("relay", "open relay", "certificate")]
    assert [each["text"] for each in about_smtp] == ["the SMTP door is off, so no relay is needed"]
