# In each test one instance or job must fire, and the others must stay quiet.
rule_files: [../filterd-alerts.yml]
evaluation_interval: 1m

tests:
  - name: a host that stays down, and not one that restarts
    interval: 1m
    input_series:
      - {series: 'up{job="filterd", instance="down"}', values: 1 0x20}
      - {series: 'up{job="filterd", instance="restarted"}', values: 1x9 0 1x10}
    alert_rule_test:
      - alertname: FilterdDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page, job: filterd, instance: down}
            exp_annotations:
              summary: filterd does not answer on down, so mail waits or passes unfiltered.
              runbook: docs/monitoring.md#filterddown

  - name: a job that is not scraped at all
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: FilterdDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: page, job: filterd}
            exp_annotations:
              summary: filterd does not answer on any host, so mail waits or passes unfiltered.
              runbook: docs/monitoring.md#filterddown

  - name: a relay that fails, and not one failure, a few among much mail, or no mail
    interval: 1m
    input_series:
      - {series: 'filterd_relay_failures_total{job="filterd", instance="failing"}', values: 0+1x30}
      - {series: 'filterd_delivered_total{job="filterd", instance="failing"}', values: 7x30}
      - {series: 'filterd_relay_failures_total{job="filterd", instance="once"}', values: 0x20 1x9}
      - {series: 'filterd_delivered_total{job="filterd", instance="once"}', values: 7x30}
      - {series: 'filterd_relay_failures_total{job="filterd", instance="busy"}', values: 0+1x30}
      - {series: 'filterd_delivered_total{job="filterd", instance="busy"}', values: 0+100x30}
      - {series: 'filterd_relay_failures_total{job="filterd", instance="idle"}', values: 0x30}
      - {series: 'filterd_delivered_total{job="filterd", instance="idle"}', values: 0x30}
    alert_rule_test:
      - alertname: FilterdRelayFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, job: filterd, instance: failing}
            exp_annotations:
              summary: filterd on failing cannot pass mail to its relay, and senders are told to wait.
              runbook: docs/monitoring.md#filterdrelayfailing

  - name: much unscored mail, and not a little or no mail
    interval: 1m
    input_series:
      - {series: 'filterd_messages_total{job="filterd", instance="broken", verdict="unscored"}', values: 0+1x30}
      - {series: 'filterd_messages_total{job="filterd", instance="broken", verdict="ham"}', values: 0+10x30}
      - {series: 'filterd_messages_total{job="filterd", instance="busy", verdict="unscored"}', values: 0+1x30}
      - {series: 'filterd_messages_total{job="filterd", instance="busy", verdict="ham"}', values: 0+1000x30}
      - {series: 'filterd_messages_total{job="filterd", instance="idle", verdict="unscored"}', values: 0x30}
    alert_rule_test:
      - alertname: FilterdMailUnscored
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, job: filterd, instance: broken}
            exp_annotations:
              summary: Over 1% of the mail on broken passes unscored.
              runbook: docs/monitoring.md#filterdmailunscored

  - name: the ledger now, and not earlier or another store
    interval: 1m
    input_series:
      - {series: 'filterd_write_failures_total{job="filterd", instance="full", store="ledger"}', values: 0x20 1x9}
      - {series: 'filterd_write_failures_total{job="filterd", instance="mended", store="ledger"}', values: 0 3x29}
      - {series: 'filterd_write_failures_total{job="filterd", instance="other", store="history"}', values: 0+1x30}
    alert_rule_test:
      - alertname: FilterdLedgerWritesFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, job: filterd, instance: full, store: ledger}
            exp_annotations:
              summary: filterd on full cannot store reports.
              runbook: docs/monitoring.md#filterdledgerwritesfailing

  - name: a model that stays cold, and not one that is trained
    interval: 5m
    input_series:
      - {series: 'filterd_model_ready{job="filterd", instance="cold"}', values: 0x24}
      - {series: 'filterd_model_ready{job="filterd", instance="trained"}', values: 0x6 1x17}
    alert_rule_test:
      - alertname: FilterdModelCold
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: ticket, job: filterd, instance: cold}
            exp_annotations:
              summary: filterd on cold flags nothing until it has more reports.
              runbook: docs/monitoring.md#filterdmodelcold

  - name: a week since the last report, and not if another host has had one
    interval: 5m
    input_series:
      - {series: 'filterd_last_report_age_seconds{job="silent", instance="a"}', values: 700000+300x24}
      - {series: 'filterd_start_time_seconds{job="silent", instance="a"}', values: 0x24}
      - {series: 'filterd_last_report_age_seconds{job="shared", instance="a"}', values: 700000+300x24}
      - {series: 'filterd_last_report_age_seconds{job="shared", instance="b"}', values: 10+300x24}
    alert_rule_test:
      - alertname: FilterdNoReports
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: ticket, job: silent}
            exp_annotations:
              summary: Nobody has reported a message to filterd for a week.
              runbook: docs/monitoring.md#filterdnoreports

  - name: a week without any report, and not a new host
    interval: 5m
    input_series:
      - {series: 'filterd_last_report_age_seconds{job="never", instance="a"}', values: 0x24}
      - {series: 'filterd_start_time_seconds{job="never", instance="a"}', values: -700000+0x24}
      - {series: 'filterd_last_report_age_seconds{job="new", instance="a"}', values: 0x24}
      - {series: 'filterd_start_time_seconds{job="new", instance="a"}', values: 0x24}
    alert_rule_test:
      - alertname: FilterdNoReports
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: ticket, job: never}
            exp_annotations:
              summary: Nobody has reported a message to filterd for a week.
              runbook: docs/monitoring.md#filterdnoreports

  - name: hours, and not minutes
    interval: 5m
    input_series:
      - {series: 'filterd_snapshot_age_seconds{job="filterd", instance="stale"}', values: 0+300x24}
      - {series: 'filterd_snapshot_age_seconds{job="filterd", instance="fresh"}', values: 299x24}
    alert_rule_test:
      - alertname: FilterdSnapshotStale
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: ticket, job: filterd, instance: stale}
            exp_annotations:
              summary: filterd on stale has not saved its snapshot for 2h 0m 0s.
              runbook: docs/monitoring.md#filterdsnapshotstale

  - name: a host that stays behind, and not one that is catching up
    interval: 1m
    input_series:
      - {series: 'filterd_ledger_lag_seconds{job="filterd", instance="cut off"}', values: 0+60x20}
      - {series: 'filterd_ledger_lag_seconds{job="filterd", instance="replaying"}', values: 1x15 60+60x4}
    alert_rule_test:
      - alertname: FilterdFollowerLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, job: filterd, instance: cut off}
            exp_annotations:
              summary: filterd on cut off is 20m 0s behind the ledger.
              runbook: docs/monitoring.md#filterdfollowerlagging

  - name: an account that stays out of reach, and not one that is back
    interval: 1m
    input_series:
      - {series: 'filterd_imap_accounts_failing{job="filterd", instance="locked"}', values: 2x40}
      - {series: 'filterd_imap_accounts_failing{job="filterd", instance="back"}', values: 1x20 0x19}
    alert_rule_test:
      - alertname: FilterdImapFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: ticket, job: filterd, instance: locked}
            exp_annotations:
              summary: filterd on locked cannot watch 2 of its IMAP accounts.
              runbook: docs/monitoring.md#filterdimapfailing

  - name: settings that stay wrong, and not those that are mended
    interval: 1m
    input_series:
      - {series: 'filterd_reload_failed{job="filterd", instance="wrong"}', values: 1x30}
      - {series: 'filterd_reload_failed{job="filterd", instance="mended"}', values: 1x5 0x24}
    alert_rule_test:
      - alertname: FilterdReloadFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, job: filterd, instance: wrong}
            exp_annotations:
              summary: filterd on wrong refused its new settings, and may not survive a restart.
              runbook: docs/monitoring.md#filterdreloadfailed

  - name: again and again, and not once
    interval: 5m
    input_series:
      - {series: 'filterd_restarts_total{job="filterd", instance="dying", role="worker"}', values: 0+1x12}
      - {series: 'filterd_restarts_total{job="filterd", instance="once", role="worker"}', values: 0x6 1x5}
    alert_rule_test:
      - alertname: FilterdProcessesDying
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: ticket, job: filterd, instance: dying, role: worker}
            exp_annotations:
              summary: filterd on dying keeps replacing a worker.
              runbook: docs/monitoring.md#filterdprocessesdying

  - name: an account that sends a run of spam, and not one that did so earlier
    interval: 1m
    input_series:
      - {series: 'filterd_outgoing_spam_over_limit_total{job="filterd", instance="now"}', values: 0x28 1 1}
      - {series: 'filterd_outgoing_spam_over_limit_total{job="filterd", instance="earlier"}', values: 0 9x29}
    alert_rule_test:
      - alertname: FilterdOutgoingSpam
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, job: filterd, instance: now}
            exp_annotations:
              summary: An account sends spam through now. `outgoing_spam` in the log names it.
              runbook: docs/monitoring.md#filterdoutgoingspam
