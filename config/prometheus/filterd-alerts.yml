# Put this beside prometheus.yml. `promtool test rules tests/*.yml` tests it.
groups:
  - name: filterd-pages
    rules:
      - alert: FilterdDown
        expr: up{job="filterd"} == 0 or absent(up{job="filterd"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "filterd does not answer on {{ or $labels.instance \"any host\" }}, so mail waits or passes unfiltered."
          runbook: docs/monitoring.md#filterddown

      # A share and not a count, so that it works at any volume.
      - alert: FilterdRelayFailing
        expr: |
          sum by (job, instance) (increase(filterd_relay_failures_total[15m]))
            > 0.1 * sum by (job, instance) (increase(filterd_delivered_total[15m]))
          and sum by (job, instance) (increase(filterd_relay_failures_total[15m])) >= 2
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "filterd on {{ $labels.instance }} cannot pass mail to its relay, and senders are told to wait."
          runbook: docs/monitoring.md#filterdrelayfailing

      - alert: FilterdMailUnscored
        expr: |
          sum by (job, instance) (increase(filterd_messages_total{verdict="unscored"}[15m]))
            > 0.01 * sum by (job, instance) (increase(filterd_messages_total[15m]))
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Over 1% of the mail on {{ $labels.instance }} passes unscored."
          runbook: docs/monitoring.md#filterdmailunscored

      - alert: FilterdLedgerWritesFailing
        expr: increase(filterd_write_failures_total{store="ledger"}[15m]) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "filterd on {{ $labels.instance }} cannot store reports."
          runbook: docs/monitoring.md#filterdledgerwritesfailing

      - alert: FilterdOutgoingSpam
        expr: increase(filterd_outgoing_spam_over_limit_total[15m]) > 0
        labels: {severity: page}
        annotations:
          summary: "An account sends spam through {{ $labels.instance }}. `outgoing_spam` in the log names it."
          runbook: docs/monitoring.md#filterdoutgoingspam

  - name: filterd-tickets
    rules:
      # A host that had 500 messages in two days is not silent for two hours by chance. Smaller sites get a day.
      - alert: FilterdNoMail
        expr: |
          sum by (job, instance) (increase(filterd_messages_total[2h])) == 0
          and (
              sum by (job, instance) (increase(filterd_messages_total[2d])) >= 500
            or
              sum by (job, instance) (increase(filterd_messages_total[1d])) == 0
              and sum by (job, instance) (filterd_messages_total offset 1d)
          )
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "filterd on {{ $labels.instance }} is up but gets no mail, so mail has stopped or goes round it."
          runbook: docs/monitoring.md#filterdnomail

      - alert: FilterdModelCold
        expr: filterd_model_ready == 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "filterd on {{ $labels.instance }} flags nothing until it has more reports."
          runbook: docs/monitoring.md#filterdmodelcold

      # Against the same hours of last week, since there is little ham at night and at weekends.
      # With 100 messages on each side, chance moves the difference by at most 0.07 (one standard deviation).
      - alert: FilterdSpamShareJumped
        expr: |
          abs(
              sum by (job) (increase(filterd_messages_total{verdict="spam"}[12h]))
            / (sum by (job) (increase(filterd_messages_total[12h])) >= 100)
            - sum by (job) (increase(filterd_messages_total{verdict="spam"}[12h] offset 1w))
            / (sum by (job) (increase(filterd_messages_total[12h] offset 1w)) >= 100)
          ) > 0.25
          and on (job) avg_over_time(filterd_model_ready[12h] offset 1w) > 0.99
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "The share of spam is {{ $value | humanizePercentage }} away from last week's."
          runbook: docs/monitoring.md#filterdspamsharejumped

      - alert: FilterdRescuesJumped
        expr: |
          sum by (job) (increase(filterd_reports_total{label="ham", verdict=~"spam|unknown"}[1d])) >= 5
          unless sum by (job) (increase(filterd_reports_total{label="ham", verdict=~"spam|unknown"}[1d]))
            <= 3 / 7 * sum by (job) (increase(filterd_reports_total{label="ham", verdict=~"spam|unknown"}[1w] offset 1d))
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Users rescued {{ $value | printf \"%.0f\" }} messages from spam in a day, over three times the usual."
          runbook: docs/monitoring.md#filterdrescuesjumped

      # A host that knows of no report counts from its start. A report to any host is a report to all.
      - alert: FilterdNoReports
        expr: min by (job) (filterd_last_report_age_seconds > 0 or time() - filterd_start_time_seconds) > 7 * 86400
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "Nobody has reported a message to filterd for a week."
          runbook: docs/monitoring.md#filterdnoreports

      - alert: FilterdSnapshotStale
        expr: filterd_snapshot_age_seconds > 3600
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "filterd on {{ $labels.instance }} has not saved its snapshot for {{ $value | humanizeDuration }}."
          runbook: docs/monitoring.md#filterdsnapshotstale

      - alert: FilterdFollowerLagging
        expr: filterd_ledger_lag_seconds > 60
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "filterd on {{ $labels.instance }} is {{ $value | humanizeDuration }} behind the ledger."
          runbook: docs/monitoring.md#filterdfollowerlagging

      - alert: FilterdImapFailing
        expr: filterd_imap_accounts_failing > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "filterd on {{ $labels.instance }} cannot watch {{ $value }} of its IMAP accounts."
          runbook: docs/monitoring.md#filterdimapfailing

      - alert: FilterdReloadFailed
        expr: filterd_reload_failed == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "filterd on {{ $labels.instance }} refused its new settings, and may not survive a restart."
          runbook: docs/monitoring.md#filterdreloadfailed

      - alert: FilterdProcessesDying
        expr: increase(filterd_restarts_total[1h]) > 2.5
        labels: {severity: ticket}
        annotations:
          summary: "filterd on {{ $labels.instance }} keeps replacing a {{ $labels.role }}."
          runbook: docs/monitoring.md#filterdprocessesdying
