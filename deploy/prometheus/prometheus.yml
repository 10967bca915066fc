global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules and the dashboards know the daemons by this job name.
  - job_name: stillmark
    static_configs:
      - targets: ["stillmark:9464"]

# Alerts reach a person only through an Alertmanager.
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager:9093"]
