# A whole configuration, or two entries to add to yours. The alerts and the dashboard go by the job's name.
rule_files:
  - filterd-alerts.yml

scrape_configs:
  - job_name: filterd
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:11380"] # http.listen of each host
