apiVersion: 1
providers:
  - name: Shardboard
    type: file
    options: { path: /etc/grafana/provisioning/dashboards }
