"""The metrics, the dashboard and the alerts, with the real Prometheus."""

import json
import math
import re
import smtplib
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support import mail
from tests.support.daemon import Daemon
from tests.support.programs import eventually, free_port, require, running
from tests.support.relay import Relay

ROOT = Path(__file__).parents[1]
GRAFANA, PROMETHEUS = ROOT / "config/grafana", ROOT / "config/prometheus"
MANUAL = (ROOT / "docs/monitoring.md").read_text()
PANELS = {each["title"]: each for each in json.loads((GRAFANA / "filterd.json").read_text())["panels"]}
QUERIES = [(title, target["expr"]) for title, each in PANELS.items() for target in each.get("targets", [])]
GROUPS = yaml.safe_load((PROMETHEUS / "filterd-alerts.yml").read_text())["groups"]
ALERTS = [rule for group in GROUPS for rule in group["rules"]]
HAM, SPAM, ASKED = 120, 80, 20  # by SMTP, by SMTP, and ham by HTTP


class Site:
    """Prometheus with the shipped settings, but for the targets and the interval, and three hosts.

    `busy` and `asked` have the same reports, as on one database. `asked` has only its HTTP door used, `idle` nothing.
    """

    def __init__(self, busy, asked, idle):
        self.busy, self.asked, self.idle, self.port = busy, asked, idle, free_port()

    def prometheus(self, home):
        settings = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
        [job] = settings["scrape_configs"]
        job["scrape_interval"] = "1s"
        job["static_configs"][0]["targets"] = [instance(each) for each in (self.busy, self.asked, self.idle)]
        settings["rule_files"] = [str(PROMETHEUS / name) for name in settings["rule_files"]]
        (home / "prometheus.yml").write_text(json.dumps(settings))
        flags = {"config.file": "prometheus.yml", "storage.tsdb.path": "data", "log.level": "error"}
        flags["web.listen-address"] = f"127.0.0.1:{self.port}"
        line = [require("prometheus"), *(f"--{name}={value}" for name, value in flags.items())]
        return running(line, self.port, cwd=home)

    def query(self, expression, *hosts):
        """The values, with Grafana's variables filled in."""
        chosen = "|".join(map(instance, hosts)) or ".+"
        for name, value in {"$instance": chosen, "$__rate_interval": "5m", "$__range": "1d"}.items():
            expression = expression.replace(name, value)
        url = f"http://127.0.0.1:{self.port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
                return [float(each["value"][1]) for each in json.load(reply)["data"]["result"]]
        except urllib.error.HTTPError as error:
            assert error.code == 503, (expression, error.read())  # it is starting
            return []

    def panel(self, title, *hosts):
        return self.query(PANELS[title]["targets"][0]["expr"], *hosts)

    def await_scrapes(self):
        """Until each host has been scraped well since this call."""
        scraped = f'timestamp(up{{instance="$instance"}}) > {time.time()} and up == 1'
        for host in (self.busy, self.asked, self.idle):  # in turn, since on busy cores many scrapes time out
            eventually(lambda host=host: self.query(scraped, host), 60)


def instance(daemon):
    return f"127.0.0.1:{daemon.http_port}"


def send(daemon, raw):
    with smtplib.SMTP("127.0.0.1", daemon.smtp_port, "client.example.org") as client:
        client.sendmail("private-sender@example.org", ["private-reader@example.com"], raw)


def load(daemon, messages):
    with ThreadPoolExecutor(8) as clients:
        list(clients.map(lambda raw: send(daemon, raw), messages))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("site")
    account = {"host": "127.0.0.1", "port": free_port(), "user": "private-reader", "password_file": "missing"}
    with (
        Daemon(home / "busy", workers=2, feedback={"spool": "spool", "imap": [account]}) as busy,
        Daemon(home / "asked") as asked,
        Daemon(home / "idle") as idle,
    ):
        site = Site(busy, asked, idle)
        busy.train(), asked.train()  # before the first scrape, or these reports would count as missed spam
        with Relay(busy.relay_port), site.prometheus(home):
            site.await_scrapes()
            first, second = map(psutil.Process, busy.pids("worker"))
            load(busy, map(mail.ham, range(HAM)))
            for resting, seeds in ((first, range(SPAM // 2)), (second, range(SPAM // 2, SPAM))):
                resting.suspend()  # so that each worker is certain to have counted some
                load(busy, map(mail.spam, seeds))
                resting.resume()
            for seed in range(ASKED):
                asked.check(mail.ham(seed))
            for host in (busy, asked):
                for seed in range(4):
                    host.report("spam", mail.ham(seed), "reporter=private-reporter")
            busy.report("ham", mail.spam(0))
            site.await_scrapes()
            yield site


def families(daemon):
    return list(text_string_to_metric_families(daemon.call("GET", "/metrics").decode()))


def series(daemon):
    return {(each.name, *sorted(each.labels.items())): each.value for kind in families(daemon) for each in kind.samples}


def test_prometheus_counts_what_was_sent_to_two_workers(site):
    busy = f'instance="{instance(site.busy)}"'
    assert site.query(f'sum(filterd_messages_total{{{busy}, door="smtp", verdict="ham"}})') == [HAM]
    assert site.query(f'sum(filterd_messages_total{{{busy}, door="smtp", verdict="spam"}})') == [SPAM]
    for name in ("messages_total", "delivered_total", "score_count", "scoring_duration_seconds_count"):
        assert site.query(f"sum(filterd_{name}{{{busy}}})") == [HAM + SPAM]
    assert site.query("sum(filterd_messages_total)") == [HAM + SPAM + ASKED]


def test_every_query_of_every_panel_returns_numbers(site):
    assert len(QUERIES) > 30
    for title, expression in QUERIES:
        for hosts in ([], [site.busy], [site.asked]):
            values = site.query(expression, *hosts)
            assert values or (title, hosts) == ("Relay time", [site.asked]), (title, expression)
            assert all(map(math.isfinite, values)), (title, expression, values)
        assert site.query(expression.removesuffix(" or vector(0)")), (title, expression)


def test_a_host_without_mail_shows_no_nan_and_lacks_only_times(site):
    results = [(title, site.query(expression, site.idle)) for title, expression in QUERIES]
    assert all(math.isfinite(value) for _, values in results for value in values)
    empty = {title for title, values in results if not values}
    assert empty == {"Learning: last report", "Fast: median", "Fast: slowest 1%", "Scoring time", "Relay time"}


def test_mistakes_are_shown_against_the_mail_of_any_door(site):
    assert site.panel("Accurate: missed spam", site.busy) == [pytest.approx(4 / (HAM + SPAM))]
    assert site.panel("Accurate: rescued ham", site.busy) == [pytest.approx(1 / (HAM + SPAM))]
    assert site.panel("Accurate: missed spam", site.asked) == [pytest.approx(4 / ASKED)]
    assert site.panel("Accurate: rescued ham", site.asked) == [0]


def test_the_model_is_not_added_up_over_hosts(site):
    assert sorted(site.panel("Model")) == [31, 34]
    assert site.panel("Learning: model", site.busy, site.asked) == [1]
    assert site.panel("Learning: model") == [0]


def test_every_series_exists_from_the_start_and_no_counter_has_moved(site):
    idle = series(site.idle)
    assert idle.keys() == {key for key in series(site.busy) if not re.match("filterd_(imap|spool)", key[0])}
    assert not [key for key, value in idle.items() if value and re.fullmatch("filterd_.*_(total|count)", key[0])]


def test_the_metrics_pass_promtool_and_hold_nothing_from_mail(site):
    text = site.busy.call("GET", "/metrics")
    done = subprocess.run([require("promtool", "prometheus"), "check", "metrics"], input=text, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert not re.search(rb"private|example|127\.0", text)


def test_cpu_and_memory_are_those_of_all_processes(site):
    processes = site.busy.processes()
    cpu = sum(sum(each.cpu_times()[:4]) for each in processes)
    assert cpu - 0.001 <= site.busy.metric("process_cpu_seconds_total")
    assert site.busy.metric("process_cpu_seconds_total") <= sum(sum(each.cpu_times()[:4]) for each in processes) + 0.001
    memory = sum(each.memory_full_info().pss for each in processes)
    assert site.busy.metric("process_resident_memory_bytes") == pytest.approx(memory, rel=0.1)


def test_every_selector_of_every_alert_matches_a_real_series(site):
    for alert in ALERTS:
        selectors = re.findall(r"\b(?:filterd_\w+|up)\b(?:\{.*?\})?", alert["expr"])
        assert selectors and all(map(site.query, selectors)), alert


def test_the_manual_lists_every_metric_with_its_labels(site):
    listed = {
        name: set(re.findall(r"`(\w+)`", labels)) for name, labels in re.findall(r"(?m)^\| `(\w+)` \|(.*?)\|", MANUAL)
    }
    assert listed == {
        family.name + "_total" * (family.type == "counter"): family.samples[0].labels.keys() - {"le"}
        for family in families(site.busy)
    }


def test_the_dashboard_is_what_its_script_builds():
    built = subprocess.run([sys.executable, GRAFANA / "build.py"], capture_output=True, check=True, text=True).stdout
    assert built == (GRAFANA / "filterd.json").read_text()


def test_every_panel_follows_the_variables_and_has_a_place_of_its_own():
    cells = []
    for each in PANELS.values():
        x, y, width, height = (each["gridPos"][key] for key in "xywh")
        cells += [(across, down) for across in range(x, x + width) for down in range(y, y + height)]
        for target in each.get("targets", []):
            assert target["datasource"]["uid"] == each["datasource"]["uid"] == "${datasource}"
            assert len(re.findall(r"filterd_|process_|\bup\b", target["expr"])) == target["expr"].count("$instance")
    assert sorted(cells) == [(across, down) for across in range(24) for down in range(len(cells) // 24)]


def test_each_alert_has_a_severity_a_summary_a_runbook_and_a_test():
    cases = [case for path in PROMETHEUS.glob("tests/*") for case in yaml.safe_load(path.read_text())["tests"]]
    assert {test["alertname"] for case in cases for test in case["alert_rule_test"]} == {a["alert"] for a in ALERTS}
    assert re.findall(r"(?m)^### (Filterd\w+)$", MANUAL) == [alert["alert"] for alert in ALERTS]
    for alert in ALERTS:
        assert alert["labels"]["severity"] in ("page", "ticket")
        assert alert["annotations"]["summary"]
        assert alert["annotations"]["runbook"] == f"docs/monitoring.md#{alert['alert'].lower()}"


def test_alerts_fire_and_stay_quiet_as_their_promtool_tests_say():
    line = [require("promtool", "prometheus"), "test", "rules", *PROMETHEUS.glob("tests/*.yml")]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
