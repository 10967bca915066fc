apiVersion: 1
providers:
  - name: Stillmark
    folder: Stillmark
    type: file
    options:
      path: /etc/grafana/dashboards
