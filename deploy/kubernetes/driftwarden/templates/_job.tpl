{{/* The launcher adds the name, the arguments and the deadline. */}}
{{- define "driftwarden.job" -}}
{{- $resources := deepCopy (.Values.jobs.resources | default dict) }}
{{- /* Only a heavy encoder reads anything there, and the volume may not suit a second Pod. */}}
{{- $data := false }}
{{- range include "driftwarden.monitors" . | fromJson }}
  {{- $retrain := .retrain | default dict }}
  {{- if and (ne ($retrain.encoder | default (ternary "fast" "auto" (empty $retrain.pretrained))) "fast") (hasPrefix "/data/" ($retrain.pretrained | default .embedding | default "")) }}
    {{- $data = $.Values.data }}
  {{- end }}
{{- end }}
{{- if .Values.jobs.gpus }}
  {{- $resources = merge $resources (dict "limits" (dict .Values.jobs.gpuResource .Values.jobs.gpus)) }}
{{- end -}}
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "driftwarden.labels" . | nindent 4 }}
spec:
  podFailurePolicy: # an eviction is no failure of the job
    rules:
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
  template:
    metadata:
      labels: {{- include "driftwarden.labels" . | nindent 8 }}
        app.kubernetes.io/component: retrain
      annotations: {{ toJson .Values.jobs.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      {{- include "driftwarden.besideBundles" (list . .Values.jobs) | nindent 6 }}
      containers:
        - name: retrain
          image: {{ .Values.jobs.image | default (include "driftwarden.image" .) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env: {{ concat (list (dict "name" "HOME" "value" "/tmp")) (.Values.jobs.env | default list) | toJson }}
          resources: {{ toJson $resources }}
          {{- include "driftwarden.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: bundles, mountPath: /bundles}
            - {name: tmp, mountPath: /tmp}
            {{- if $data }}
            - {name: data, mountPath: /data, readOnly: true}
            {{- end }}
            {{- range .Values.jobs.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: bundles, persistentVolumeClaim: {claimName: {{ include "driftwarden.claim" (list . "bundles") | quote }}}}
        - {name: tmp, emptyDir: {}}
        {{- if $data }}
        - {{ include "driftwarden.dataVolume" . }}
        {{- end }}
        {{- range .Values.jobs.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
