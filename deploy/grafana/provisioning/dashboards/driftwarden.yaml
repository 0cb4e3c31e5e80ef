apiVersion: 1
providers:
  - name: driftwarden
    folder: driftwarden
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards/driftwarden
