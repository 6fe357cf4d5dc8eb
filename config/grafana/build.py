"""Prints the dashboard: `python config/grafana/build.py > config/grafana/filterd.json`.

Counters are added up over the chosen hosts. Hosts on one database have the same model, so its gauges never are.
No query divides by zero.
"""

import itertools
import json

from grafana_foundation_sdk.builders import common, dashboard, heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = options.DataSourceRef("prometheus", "${datasource}")
COLOURS = {"ham": "green", "unsure": "yellow", "spam": "red", "unscored": "purple"}
SCORING, RELAYING = "filterd_scoring_duration_seconds_bucket", "filterd_relay_duration_seconds_bucket"
WEEK = 7 * 86400


def of(metric, *matchers):
    return metric + "{" + ", ".join(['job="filterd"', 'instance=~"$instance"', *matchers]) + "}"


def rate(series, by=""):
    return f"sum by ({by}) (rate({series}[$__rate_interval]))"


def per_minute(series, by=""):
    return f"60 * {rate(series, by)}"


def count(series, window="$__range", by=""):
    return f"sum by ({by}) (increase({series}[{window}]))"


def share(part, whole):
    return f"{part} / clamp_min({whole}, 1)"


def delivered(window):
    """The spamd and HTTP doors only answer, so all that they check is taken to be delivered."""
    answered = of("filterd_messages_total", 'door=~"spamd|http"')
    return f"{count(of('filterd_delivered_total'), window)} + {count(answered, window)}"


def missed(window):
    """A report on a message that the history does not have counts as a mistake, here and in `rescued`."""
    return share(count(of("filterd_reports_total", 'label="spam"', 'verdict!="spam"'), window), delivered(window))


def rescued(window):
    reports = of("filterd_reports_total", 'label="ham"', 'verdict=~"spam|unknown"')
    return share(count(reports, window), delivered(window))


def verdict_share(verdict, window):
    chosen = of("filterd_messages_total", f'verdict="{verdict}"')
    return share(count(chosen, window), count(of("filterd_messages_total"), window))


def quantile(rank, buckets, over):
    """Without mail a quantile is NaN, which the comparison drops."""
    return f"histogram_quantile({rank}, {over(of(buckets), by='le')}) >= 0"


def times(buckets):
    return {"median": quantile(0.5, buckets, rate), "99th percentile": quantile(0.99, buckets, rate)}


def query(expression):
    return prometheus.Dataquery().datasource(SOURCE).expr(expression)


def panel(kind, title, description):
    return kind.Panel().title(title).description(description).datasource(SOURCE)


def figure(title, description, expression, unit, colours=None, words=None):
    """`colours` maps a value to the colour from there up, and `words` a value to what is shown for it."""
    steps = [model.Threshold(value, colour) for value, colour in (colours or {None: "text"}).items()]
    texts = {str(value): model.ValueMappingResult(text) for value, text in (words or {}).items()}
    return (
        panel(stat, title, description)
        .with_target(query(expression).instant().ref_id("A"))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.THRESHOLDS))
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .mappings([model.ValueMap(texts)] if texts else [])
        .no_value("none")
        .unit(unit)
        .height(4)
    )


def graph(title, description, unit, lines):
    """`lines` maps a legend to its query."""
    made = (
        panel(timeseries, title, description)
        .legend(common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(options.TooltipDisplayMode.MULTI))
        .fill_opacity(10)
        .unit(unit)
        .min(0)
        .height(8)
    )
    for letter, (legend, expression) in zip("ABCDEF", lines.items(), strict=False):
        made.with_target(query(expression).range().legend_format(legend).ref_id(letter))
    for name, colour in COLOURS.items():
        if lines.keys() & {name, "{{verdict}}", "{{label}}"}:
            made.override_by_name(name, [model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})])
    return made


def at_a_glance():
    yield figure(
        "Flowing: hosts down",
        "Hosts that do not answer Prometheus.",
        f"sum(1 - {of('up')})",
        "none",
        {None: "green", 1: "red"},
    )
    yield figure(
        "Flowing: last hour",
        "Messages checked in the last hour.",
        f"round({count(of('filterd_messages_total'), '1h')})",
        "short",
        {None: "orange", 1: "green"},
    )
    yield figure(
        "Accurate: missed spam",
        "Spam that users had to report, as a share of the mail delivered in the time range.",
        missed("$__range"),
        "percentunit",
        {None: "green", 0.01: "orange", 0.05: "red"},
    )
    yield figure(
        "Accurate: rescued ham",
        "Flagged mail that users reported as ham, as a share of the mail delivered in the time range.",
        rescued("$__range"),
        "percentunit",
        {None: "green", 0.001: "orange", 0.01: "red"},
    )
    yield figure(
        "Learning: model",
        "Nothing is flagged until the model has enough of both classes.",
        f"min({of('filterd_model_ready')})",
        "none",
        {None: "orange", 1: "green"},
        {0: "cold", 1: "ready"},
    )
    yield figure(
        "Learning: last report",
        "Time since any host took a report.",
        f"min({of('filterd_last_report_age_seconds')} > 0)",
        "s",
        {None: "green", WEEK: "orange"},
    )
    yield figure("Fast: median", "Time to read and score a message.", quantile(0.5, SCORING, count), "s")
    yield figure(
        "Fast: slowest 1%",
        "The 99th percentile of the time to read and score a message.",
        quantile(0.99, SCORING, count),
        "s",
        {None: "green", 0.1: "orange"},
    )


def mail():
    messages = of("filterd_messages_total")
    yield graph("Verdicts", "Messages a minute.", "short", {"{{verdict}}": per_minute(messages, "verdict")})
    yield graph("Doors", "Messages a minute.", "short", {"{{door}}": per_minute(messages, "door")})
    yield graph(
        "Passed on and rejected",
        "Messages a minute, at the SMTP, LMTP and milter doors.",
        "short",
        {
            "passed on": per_minute(of("filterd_delivered_total")),
            "rejected as spam": per_minute(of("filterd_rejected_total")),
        },
    )
    yield graph("Connections", "Open client connections.", "short", {"{{instance}}": of("filterd_connections")})
    yield graph(
        "Relay failures",
        "Failures a minute. Each makes a sender try again later.",
        "short",
        {"{{reason}}": per_minute(of("filterd_relay_failures_total"), "reason")},
    )
    yield graph("Relay time", "From offering a message to the relay until its answer.", "s", times(RELAYING))
    yield graph(
        "Proxy refusals",
        "Commands and connections a minute that the SMTP door itself refused.",
        "short",
        {"{{reason}}": per_minute(of("filterd_smtp_refusals_total"), "reason")},
    )
    yield graph(
        "Limits and bad requests",
        "Refusals a minute, by the setting under `limits`, and requests that a door could not parse.",
        "short",
        {
            "{{limit}}": per_minute(of("filterd_limit_hits_total"), "limit"),
            "bad {{door}}": per_minute(of("filterd_protocol_errors_total"), "door"),
        },
    )


def accuracy():
    yield graph(
        "Mistakes that users reported",
        "As a share of the mail delivered in the 24 hours before.",
        "percentunit",
        {"missed spam": missed("1d"), "rescued ham": rescued("1d")},
    )
    yield graph(
        "Spam and unsure share",
        "Of the messages checked in the hour before. A growing unsure share means that the model needs reports.",
        "percentunit",
        {verdict: verdict_share(verdict, "1h") for verdict in ("spam", "unsure")},
    )
    scores = count(of("filterd_score_bucket"), "$__rate_interval", "le")
    yield (
        panel(heatmap, "Spread of scores", "A model that is sure leaves a gap around the spam threshold.")
        .with_target(query(scores).range().format(PromQueryFormat.HEATMAP).legend_format("{{le}}").ref_id("A"))
        .calculate(False)
        .color(heatmap.HeatmapColorOptions().scheme("Blues").steps(64))
        .max_data_points(60)
        .height(8)
    )


def trial():
    def judged(other, verdicts):
        return count(of("filterd_trial_messages_total", f'other="{other}"', f'verdict=~"{verdicts}"'), "1d")

    def right(who):
        return count(of("filterd_trial_reports_total", f'right="{who}"'), "1d")

    yield graph(
        "Flagged by one filter or both",
        "With `action: observe`: messages in the 24 hours before. `filterd compare` lists the disagreements.",
        "short",
        {
            "only filterd": judged("ham", "spam"),
            "only the other filter": judged("spam", "ham|unsure"),
            "both": judged("spam", "spam"),
        },
    )
    yield graph(
        "Who was right",
        "By reports in the 24 hours before. Users see, and so report, only the mistakes of the filter in charge.",
        "short",
        {"only filterd": right("filterd"), "only the other filter": right("other"), "neither": right("neither")},
    )


def learning():
    yield graph(
        "Reports",
        "In the hour before, with the verdict that the message had got.",
        "short",
        {
            "{{label}}, was {{verdict}}": count(of("filterd_reports_total"), "1h", "label, verdict"),
            "refused: {{reason}}": count(of("filterd_reports_refused_total"), "1h", "reason"),
        },
    )
    yield graph(
        "Model",
        "Live reports, unreported mail that it has learned, and how many more it needs before it flags anything.",
        "short",
        {
            "{{label}}": f"max by (label) ({of('filterd_model_reports')})",
            "{{label}} from silence": f"max by (label) ({of('filterd_model_silent_messages')})",
            "{{label}} needed": f"max by (label) ({of('filterd_model_reports_needed')})",
        },
    )
    yield graph(
        "Follower lag",
        "Time since a host's counts were last known to hold the whole ledger. Up to a second is normal.",
        "s",
        {"{{instance}}": of("filterd_ledger_lag_seconds")},
    )
    yield graph(
        "Reports held up",
        "Both are 0 on a site that has no spool and watches no account.",
        "short",
        {
            "waiting in the spool": f"sum({of('filterd_spool_reports')}) or vector(0)",
            "IMAP accounts failing": f"sum({of('filterd_imap_accounts_failing')}) or vector(0)",
        },
    )


def daemon():
    yield graph("Scoring time", "Time to read and score a message.", "s", times(SCORING))
    cpu = rate(of("process_cpu_seconds_total"), "instance")
    yield graph("CPU", "Of all of the daemon's processes. 100% is one core.", "percentunit", {"{{instance}}": cpu})
    yield graph(
        "Memory",
        "Of all of the daemon's processes, and the mail in it.",
        "bytes",
        {"{{instance}}": of("process_resident_memory_bytes"), "{{instance}} mail": of("filterd_buffered_bytes")},
    )
    yield graph(
        "Failed writes",
        "In the hour before.",
        "short",
        {
            "{{store}}": count(of("filterd_write_failures_total"), "1h", "store"),
            "left out of the history": count(of("filterd_history_dropped_total"), "1h"),
            "left out of the log": count(of("filterd_log_dropped_total"), "1h"),
        },
    )
    yield graph(
        "Snapshot age",
        "Time since the snapshot was last known to match the counts.",
        "s",
        {"{{instance}}": of("filterd_snapshot_age_seconds")},
    )
    yield graph(
        "Processes replaced",
        "Those that died or hung in the hour before.",
        "short",
        {"{{role}}": count(of("filterd_restarts_total"), "1h", "role")},
    )


def build():
    board = (
        dashboard.Dashboard("filterd")
        .uid("filterd")
        .tags(["mail"])
        .time("now-24h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(
            dashboard.QueryVariable("instance")
            .label("Instance")
            .datasource(SOURCE)
            .query('label_values(up{job="filterd"}, instance)')
            .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
            .multi(True)
            .include_all(True)
            .all_value(".+")
            .current(model.VariableOption(True, "All", "$__all"))
        )
    )
    ids = itertools.count(1)
    for row, abreast in {at_a_glance: 8, mail: 4, accuracy: 3, trial: 2, learning: 4, daemon: 3}.items():
        board.with_row(dashboard.Row(row.__name__.replace("_", " ").capitalize()).id(next(ids)))
        for each in row():
            board.with_panel(each.id(next(ids)).span(24 // abreast))
    return board.build()


if __name__ == "__main__":
    print(json.dumps(build(), cls=JSONEncoder, indent=1, sort_keys=True))
