{{/* The token that the chosen back end uses. */}}
{{- define "graft.secrets.token" -}}
{{- ternary .token .serviceAccountToken (eq .authMethod "connect") | toJson -}}
{{- end }}

{{/* The 1Password operator's environment. */}}
{{- define "graft.secrets.env" -}}
{{- with .Values.secrets -}}
{{- $token := include "graft.secrets.token" . | fromJson -}}
- {name: POLLING_INTERVAL, value: {{ int64 .pollingInterval | quote }}}
- {name: AUTO_RESTART, value: {{ quote .autoRestart }}}
- {name: WATCH_NAMESPACE, value: {{ join "," .watchNamespace | quote }}}
- name: {{ ternary "OP_CONNECT_TOKEN" "OP_SERVICE_ACCOUNT_TOKEN" (eq .authMethod "connect") }}
  valueFrom:
    secretKeyRef: {name: {{ quote $token.name }}, key: {{ quote $token.key }}}
{{- if eq .authMethod "connect" }}
- {name: OP_CONNECT_HOST, value: {{ quote .connectHost }}}
{{- end }}
{{- if .tls.trust.secret }}
- {name: SSL_CERT_FILE, value: /etc/graft-connect/ca.crt}
{{- end }}
{{- end }}
{{- end }}
