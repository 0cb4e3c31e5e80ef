{{/* Short enough for a StatefulSet's revision label. */}}
{{- define "driftwarden.name" -}}
{{- ternary .Release.Name (printf "driftwarden-%s" .Release.Name) (contains "driftwarden" .Release.Name) | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "driftwarden.labels" -}}
app.kubernetes.io/name: driftwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "driftwarden.daemonLabels" -}}
{{ include "driftwarden.labels" . }}
app.kubernetes.io/component: daemon
{{- end }}

{{- define "driftwarden.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "driftwarden.tokenSecret" -}}
{{ .Values.existingTokenSecret | default (printf "%s-token" (include "driftwarden.name" .)) }}
{{- end }}

{{- define "driftwarden.claim" -}}
{{- $root := first . }}{{- $volume := last . -}}
{{ (get $root.Values.storage $volume).existingClaim | default (printf "%s-%s" (include "driftwarden.name" $root) $volume) }}
{{- end }}

{{- define "driftwarden.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* What the daemon's Pod and a Job's have in common. It takes the root and that Pod's values. */}}
{{- define "driftwarden.pod" -}}
{{- $root := first . }}{{- $own := last . -}}
enableServiceLinks: false
securityContext: {{ toJson $root.Values.podSecurityContext }}
imagePullSecrets: {{ toJson $root.Values.imagePullSecrets }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
{{- end }}

{{- define "driftwarden.launchesJobs" -}}
{{- $retrain := .Values.config.retrain | default dict }}
{{- $launcher := $retrain.launcher | default "auto" }}
{{- if or (eq $launcher "kubernetes") (and (eq $launcher "auto") (not $retrain.command)) }}true{{ end }}
{{- end }}

{{- define "driftwarden.config" -}}
{{- $config := deepCopy .Values.config }}
{{- range list "state_dir" "bundle_dir" "http" }}
  {{- if hasKey $config . }}{{ fail (printf "config.%s is set by the chart; remove it" .) }}{{ end }}
{{- end }}
{{- if not (or $config.reference $config.source) }}
  {{- $examples := "/opt/driftwarden/examples" }}
  {{- $config = merge $config (dict
    "reference" (printf "%s/reference.jsonl" $examples)
    "archive" (dict "phones" (printf "%s/phones.jsonl" $examples))
    "source" (dict "files" (list (printf "%s/stream.jsonl" $examples)))
    "decision" (dict "retrain_cost" 100)) }}
{{- else if not (and $config.reference $config.source) }}
  {{- fail "config needs both reference and source" }}
{{- end }}
{{- if include "driftwarden.launchesJobs" . }}
  {{- $_ := set $config "retrain" (merge ($config.retrain | default dict) (dict "job_template" "job.yaml")) }}
{{- end }}
{{- toYaml $config }}
state_dir: /var/lib/driftwarden/state
bundle_dir: /bundles
http: {listen: "0.0.0.0:9464", token: {env: DRIFTWARDEN_TOKEN}}
{{- end }}
