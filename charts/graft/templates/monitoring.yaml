apiVersion: v1
kind: Service
metadata: {{- include "graft.metadata" . | nindent 2 }}
spec:
  selector: {{- include "graft.selector" . | nindent 4 }}
  ports:
  - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- $metadata := include "graft.metadata" . }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ merge (fromYaml $metadata) (dict "labels" .labels) | toJson }}
spec:
  selector:
    matchLabels: {{- include "graft.selector" $ | nindent 6 }}
  endpoints:
  # The onboarding gauges have a label "namespace" of their own.
  - {port: metrics, interval: {{ .interval | quote }}, honorLabels: true}
{{- end }}
{{- end }}
{{- with .Values.metrics.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ merge (fromYaml $metadata) (dict "labels" .labels) | toJson }}
spec:
  groups:
  - name: graft
    rules:
    - alert: GraftOperatorDown
      expr: absent(up{namespace="{{ $.Release.Namespace }}", service="{{ include "graft.name" $ }}"} == 1)
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: No replica of graft's operator is up.
  {{- range $name, $controller := include "graft.controllers" $ | fromYaml }}
  - name: graft-{{ $name }}
    rules: {{- toYaml $controller.alerts | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ merge (dict "name" (printf "%s-dashboard" (include "graft.name" $))) (fromYaml $metadata) (dict "labels" .labels) | toJson }}
data:
  graft.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
