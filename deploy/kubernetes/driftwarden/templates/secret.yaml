{{- if not .Values.existingTokenSecret }}
{{- $name := include "driftwarden.tokenSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "driftwarden.labels" . | nindent 4 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 32 | b64enc) (lookup "v1" "Secret" .Release.Namespace $name) }}
{{- end }}
