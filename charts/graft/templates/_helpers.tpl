{{- define "graft.name" -}}
{{- ternary .Release.Name (printf "%s-graft" .Release.Name) (contains "graft" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "graft.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "graft.name" .) -}}
{{- end }}

{{- define "graft.selector" -}}
app.kubernetes.io/name: graft
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "graft.labels" -}}
{{ include "graft.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "graft.metadata" -}}
name: {{ include "graft.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "graft.labels" . | nindent 2 }}
{{- end }}

{{- define "graft.subjects" -}}
subjects:
- {kind: ServiceAccount, name: {{ include "graft.serviceAccount" . | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{/* The entries of files/controllers.yaml that are switched on. */}}
{{- define "graft.controllers" -}}
{{- if not .Values.controllers }}
{{- fail "set controllers, for example with --set 'controllers={onboarding,clusters,plugins}'" }}
{{- end }}
{{- $all := .Files.Get "files/controllers.yaml" | fromYaml }}
{{- range .Values.controllers }}
{{ . }}: {{ get $all . | toJson }}
{{- end }}
{{- end }}
