import json

from hypothesis import given
from hypothesis import strategies as st

from filterd import log


@given(st.text(st.characters(), max_size=50))
def test_no_text_can_add_a_line_or_a_field(capfd, text):
    log.event("message", sender=text)
    line = capfd.readouterr().err
    assert line[:-1].isascii() and line[:-1].isprintable() and line[-1] == "\n"
    assert json.loads(line.removeprefix("message sender=")) == json.loads(json.dumps(text))


def test_a_fault_does_not_put_a_message_in_the_log(capfd):
    try:
        b"a private letter \xff".decode()
    except UnicodeDecodeError as error:
        log.fault("reading has failed", error)
    line = capfd.readouterr().err
    assert "UnicodeDecodeError" in line and "private" not in line


def test_a_lasting_failure_is_logged_once_and_so_is_its_end(capfd):
    alarm = log.Alarm("ledger", effect="none")
    for step in (alarm.clear, *[lambda: alarm.sound(OSError("down"))] * 3, alarm.clear, alarm.clear):
        step()
    assert capfd.readouterr().err == 'ledger_failed cause="down" effect="none"\nledger_recovered\n'
