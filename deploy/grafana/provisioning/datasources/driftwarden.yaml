# Set PROMETHEUS_URL in Grafana's environment. The alert rules find this data source by its uid.
apiVersion: 1
datasources:
  - name: Prometheus for driftwarden
    uid: driftwarden-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
