apiVersion: 1
providers:
  - name: greenflag
    options:
      path: /etc/grafana/provisioning/dashboards
