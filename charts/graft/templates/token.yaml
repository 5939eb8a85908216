{{- $token := include "graft.secrets.token" .Values.secrets | fromJson }}
{{- if and (has "secrets" .Values.controllers) $token.value }}
apiVersion: v1
kind: Secret
metadata: {{ merge (dict "name" $token.name) (include "graft.metadata" . | fromYaml) | toJson }}
data:
  {{ quote $token.key }}: {{ b64enc $token.value | quote }}
{{- end }}
