{{- range $volume, $own := .Values.storage }}
{{- if not $own.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "driftwarden.claim" (list $ $volume) }}
  labels: {{- include "driftwarden.labels" $ | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ $own.accessMode }}]
  {{- with $own.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $own.size }}}
{{- end }}
{{- end }}
{{- if eq (include "driftwarden.claim" (list . "state")) (include "driftwarden.claim" (list . "bundles")) }}
  {{- fail "storage.state and storage.bundles need a claim each, since Jobs must not reach the state" }}
{{- end }}
