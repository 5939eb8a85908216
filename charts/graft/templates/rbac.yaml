{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "graft.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "graft.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $prefix := printf "%s:%s" (include "graft.name" .) .Release.Namespace }}
{{- range $name, $controller := include "graft.controllers" . | fromYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}:{{ $name }}
  labels: {{- include "graft.labels" $ | nindent 4 }}
rules: {{- toYaml $controller.rules | nindent 0 }}
{{- $namespaces := ternary $.Values.secrets.watchNamespace list (eq $name "secrets") }}
{{- range $namespace := $namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $prefix }}:{{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "graft.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $prefix }}:{{ $name }}"}
{{ include "graft.subjects" $ }}
{{- end }}
{{- end }}
{{- if and (has "plugins" .Values.controllers) .Values.plugins.allowHubPlugins }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $prefix }}:hub-plugins:{{ .Values.plugins.hubPluginsClusterRole }}
  labels: {{- include "graft.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Values.plugins.hubPluginsClusterRole | quote }}}
{{ include "graft.subjects" . }}
{{- end }}
{{- if .Values.leaderElect }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "graft.metadata" . | nindent 2 }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "graft.name" . }}], verbs: [get, update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "graft.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "graft.name" . }}}
{{ include "graft.subjects" . }}
{{- end }}
{{- end }}
