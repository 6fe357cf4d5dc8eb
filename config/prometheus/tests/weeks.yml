# In each test one instance or job must fire, and the others must stay quiet.
rule_files: [../filterd-alerts.yml]
evaluation_interval: 30m

tests:
  - name: a jump, and not a steady share, a few messages or the end of the cold start
    interval: 1h
    input_series:
      - {series: 'filterd_messages_total{job="jumped", instance="a", verdict="ham"}', values: 0+80x168 13500+60x23}
      - {series: 'filterd_messages_total{job="jumped", instance="a", verdict="spam"}', values: 0+20x168 3500+140x23}
      - {series: 'filterd_model_ready{job="jumped", instance="a"}', values: 1x192}
      - {series: 'filterd_messages_total{job="steady", instance="a", verdict="ham"}', values: 0+20x192}
      - {series: 'filterd_messages_total{job="steady", instance="a", verdict="spam"}', values: 0+80x192}
      - {series: 'filterd_model_ready{job="steady", instance="a"}', values: 1x192}
      - {series: 'filterd_messages_total{job="tiny", instance="a", verdict="ham"}', values: 0+1x192}
      - {series: 'filterd_messages_total{job="tiny", instance="a", verdict="spam"}', values: 0x168 3+3x23}
      - {series: 'filterd_model_ready{job="tiny", instance="a"}', values: 1x192}
      - {series: 'filterd_messages_total{job="new", instance="a", verdict="ham"}', values: 0+50x192}
      - {series: 'filterd_messages_total{job="new", instance="a", verdict="spam"}', values: 0x168 50+50x23}
      - {series: 'filterd_model_ready{job="new", instance="a"}', values: 0x168 1x23}
    alert_rule_test:
      - alertname: FilterdSpamShareJumped
        eval_time: 8d
        exp_alerts:
          - exp_labels: {severity: ticket, job: jumped}
            exp_annotations:
              summary: The share of spam is 50% away from last week's.
              runbook: docs/monitoring.md#filterdspamsharejumped

  - name: a jump, and not the usual number, a few, or ham that was not flagged
    interval: 1h
    input_series:
      - {series: 'filterd_reports_total{job="jumped", instance="a", label="ham", verdict="spam"}', values: 0x168 1+1x23}
      - {series: 'filterd_reports_total{job="steady", instance="a", label="ham", verdict="spam"}', values: 0+1x192}
      - {series: 'filterd_reports_total{job="few", instance="a", label="ham", verdict="spam"}', values: 0x180 2x11}
      - {series: 'filterd_reports_total{job="agreed", instance="a", label="ham", verdict="ham"}', values: 0x168 1+1x23}
    alert_rule_test:
      - alertname: FilterdRescuesJumped
        eval_time: 8d
        exp_alerts:
          - exp_labels: {severity: ticket, job: jumped}
            exp_annotations:
              summary: Users rescued 24 messages from spam in a day, over three times the usual.
              runbook: docs/monitoring.md#filterdrescuesjumped

  - name: a busy host that falls silent, and not one with mail, a small one or a new one
    interval: 5m
    input_series:
      - {series: 'filterd_messages_total{job="filterd", instance="bypassed"}', values: 0+5x324 1620x36}
      - {series: 'filterd_messages_total{job="filterd", instance="busy"}', values: 0+5x360}
      - {series: 'filterd_messages_total{job="filterd", instance="small"}', values: 0x200 30x159}
      - {series: 'filterd_messages_total{job="filterd", instance="new"}', values: _x300 0x60}
    alert_rule_test:
      - alertname: FilterdNoMail
        eval_time: 30h
        exp_alerts:
          - exp_labels: {severity: ticket, job: filterd, instance: bypassed}
            exp_annotations:
              summary: filterd on bypassed is up but gets no mail, so mail has stopped or goes round it.
              runbook: docs/monitoring.md#filterdnomail

  - name: any host without mail for a day
    interval: 5m
    input_series:
      - {series: 'filterd_messages_total{job="filterd", instance="unused"}', values: 0x360}
    alert_rule_test:
      - alertname: FilterdNoMail
        eval_time: 30h
        exp_alerts:
          - exp_labels: {severity: ticket, job: filterd, instance: unused}
            exp_annotations:
              summary: filterd on unused is up but gets no mail, so mail has stopped or goes round it.
              runbook: docs/monitoring.md#filterdnomail
