{{/* The launcher adds the name, the arguments and the deadline. */}}
{{- define "driftwarden.job" -}}
{{- $resources := deepCopy .Values.jobs.resources }}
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
      {{- include "driftwarden.pod" (list . .Values.jobs) | nindent 6 }}
      {{- if ne .Values.storage.bundles.accessMode "ReadWriteMany" }}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "driftwarden.daemonLabels" . | nindent 18 }}
      {{- end }}
      containers:
        - name: retrain
          image: {{ .Values.jobs.image | default (include "driftwarden.image" .) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env: {{ concat (list (dict "name" "HOME" "value" "/tmp")) .Values.jobs.env | toJson }}
          resources: {{ toJson $resources }}
          {{- include "driftwarden.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: bundles, mountPath: /bundles}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.jobs.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: bundles, persistentVolumeClaim: {claimName: {{ include "driftwarden.claim" (list . "bundles") | quote }}}}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.jobs.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
