global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules and the dashboards know the daemons by this job name.
  - job_name: stillmark
    # The daemon takes its token, or a viewer's, as the password.
    basic_auth:
      username: prometheus
      password_file: /run/secrets/stillmark-token
    static_configs:
      - targets: ["stillmark:9464"]

# Alerts reach a person only through an Alertmanager.
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager:9093"]
