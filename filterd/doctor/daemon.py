"""Whether the daemon answers, and what it says of itself."""

import contextlib
import http.client

from prometheus_client.parser import text_string_to_metric_families

from filterd import __version__
from filterd.config import Settings
from filterd.doctor import probe
from filterd.doctor.findings import Findings, ok, problem, warning

RESTART = "Run `systemctl restart filterd`."
LOG = "`journalctl -u filterd` has the cause"


def check(settings: Settings) -> Findings:
    is_running = probe.is_running(settings)
    if not is_running:
        yield warning("it is stopped", f"Run `systemctl start filterd`. If it should be running, {LOG}.")
    for door, address in settings.addresses.items():
        if is_running and not probe.answers(address):
            yield problem(f"nothing listens at {door}.listen, {address}", f"A new address takes a restart. {RESTART}")
        elif not is_running and probe.answers(address):
            yield problem(f"another program listens at {door}.listen, {address}", "Stop it, or choose another address.")
    if is_running:
        yield from _check_metrics(settings)


def _check_metrics(settings: Settings) -> Findings:
    try:
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = probe.connect(settings.http.listen)
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
        samples = {each.name: each for family in text_string_to_metric_families(text) for each in family.samples}
        version = samples["filterd_build_info"].labels["version"]
    except (OSError, http.client.HTTPException, ValueError, KeyError):
        yield problem(f"it is running, but gives no metrics at {settings.http.listen}", RESTART)
        return
    yield ok(f"filterd {version} answers at {settings.http.listen}")
    if version != __version__:
        yield warning(f"version {__version__} is installed", RESTART)
    if samples["filterd_reload_failed"].value:
        yield problem("its last reload failed, so old settings are in force", f"Mend it and reload again: {LOG}.")
    if (failing := samples.get("filterd_imap_accounts_failing")) and failing.value:
        yield problem(f"it cannot watch {failing.value:.0f} of its IMAP accounts", f"{LOG}, under `imap_failed`.")
