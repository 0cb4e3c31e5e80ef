apiVersion: v1
kind: Service
metadata:
  name: {{ include "driftwarden.name" . }}
  labels: {{- include "driftwarden.labels" . | nindent 4 }}
spec:
  selector: {{- include "driftwarden.daemonLabels" . | nindent 4 }}
  publishNotReadyAddresses: true # the report and the metrics matter most when something is wrong
  ports:
    - {name: http, port: 9464, targetPort: http}
