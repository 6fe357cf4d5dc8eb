# Prometheus in compose.yaml.
rule_files:
  - filterd-alerts.yml

scrape_configs:
  - job_name: filterd
    scrape_interval: 15s
    static_configs:
      - targets: ["filterd:11380"]
