# Scrapes the collector that `make run` serves, and sends RunGuard's alerts to Alertmanager.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yaml]

scrape_configs:
  - job_name: otelcol
    static_configs:
      - targets: ["localhost:8888"]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]
