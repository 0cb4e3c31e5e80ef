{{- $name := include "driftwarden.name" . }}
{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{ merge (include "driftwarden.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "driftwarden.labels" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings: # a Pod's address changes with each restart, and would break every series
        - {action: replace, targetLabel: instance, replacement: {{ printf "%s/%s" .Release.Namespace $name }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ merge (include "driftwarden.labels" . | fromYaml) .Values.prometheusRule.labels | toJson }}
spec:
  groups:
    - name: {{ $name }}
      rules:
        {{- range .Files.Get "files/rules.yaml" | fromYamlArray }}
        {{- $_ := set . "expr" (replace "SELECTOR" (printf "job=%q,namespace=%q" $name $.Release.Namespace) .expr) }}
        {{- $_ := set .annotations "runbook_url" (replace "docs/runbook.md" $.Values.prometheusRule.runbookUrl .annotations.runbook_url) }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
