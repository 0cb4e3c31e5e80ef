apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "driftwarden.name" . }}
  labels: {{- include "driftwarden.labels" . | nindent 4 }}
data:
  config.yaml: | {{- include "driftwarden.config" . | nindent 4 }}
  {{- if include "driftwarden.launchesJobs" . }}
  job.yaml: | {{- include "driftwarden.job" . | nindent 4 }}
  {{- end }}
