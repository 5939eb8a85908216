{{- if and (gt (int .Values.replicas) 1) (not .Values.leaderElect) }}
{{- fail "more than one replica needs leaderElect" }}
{{- end }}
{{- $connectCA := and (has "secrets" .Values.controllers) .Values.secrets.tls.trust.secret }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "graft.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if not .Values.leaderElect }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end }}
  selector:
    matchLabels: {{- include "graft.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "graft.labels" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ merge (dict "graft.dev/rules-checksum" (sha256sum .Values.rules)) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ include "graft.serviceAccount" . | quote }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      terminationGracePeriodSeconds: 45
      containers:
      - name: operator
        {{- with .Values.image }}
        image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        - run
        - --controllers={{ include "graft.controllers" . | fromYaml | keys | sortAlpha | join "," }}
        - --concurrency={{ .Values.concurrency }}
        - --remote-concurrency={{ .Values.remoteConcurrency }}
        - --zap-log-level={{ .Values.logLevel }}
        - --metrics-bind-address=:{{ .Values.metrics.port }}
        - --health-probe-bind-address=:{{ .Values.probes.port }}
        {{- if .Values.leaderElect }}
        - --leader-elect
        - --leader-election-id={{ include "graft.name" . }}
        - --leader-election-namespace={{ .Release.Namespace }}
        {{- end }}
        {{- with .Values.shard }}
        - --shard={{ . }}
        {{- end }}
        {{- if .Values.rules }}
        - --rules=/etc/graft/rules.yaml
        {{- end }}
        {{- if .Values.kubeconfigs.allowExec }}
        - --allow-kubeconfig-exec
        {{- end }}
        {{- if .Values.kubeconfigs.allowFiles }}
        - --allow-kubeconfig-files
        {{- end }}
        {{- with .Values.plugins.dnsDomain }}
        - {{ printf "--dns-domain=%s" . | quote }}
        {{- end }}
        {{- if .Values.plugins.allowHubPlugins }}
        - --allow-hub-plugins
        {{- end }}
        {{- if has "secrets" .Values.controllers }}
        - --enable-annotations={{ .Values.secrets.enableAnnotations }}
        - --allow-empty-values={{ .Values.secrets.allowEmptyValues }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        {{- if has "secrets" .Values.controllers }}
        {{- include "graft.secrets.env" . | nindent 8 }}
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: {{ .Values.metrics.port }}}
        - {name: probes, containerPort: {{ .Values.probes.port }}}
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          initialDelaySeconds: 10
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
          timeoutSeconds: 5
        resources: {{ toJson .Values.resources }}
        securityContext: {{ toJson .Values.securityContext }}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if .Values.rules }}
        - {name: rules, mountPath: /etc/graft, readOnly: true}
        {{- end }}
        {{- if $connectCA }}
        - {name: connect-ca, mountPath: /etc/graft-connect, readOnly: true}
        {{- end }}
        {{- range .Values.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
      volumes:
      - {name: tmp, emptyDir: {}}
      {{- if .Values.rules }}
      - {name: rules, configMap: {name: {{ include "graft.name" . }}}}
      {{- end }}
      {{- if $connectCA }}
      - name: connect-ca
        secret:
          secretName: {{ quote $connectCA }}
          items: [{key: {{ quote .Values.secrets.tls.trust.key }}, path: ca.crt}]
      {{- end }}
      {{- range .Values.extraVolumes }}
      - {{ toJson . }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{ toJson .Values.affinity }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "graft.selector" . | nindent 18 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "topologySpreadConstraints" "priorityClassName" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- if .Values.rules }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "graft.metadata" . | nindent 2 }}
data:
  rules.yaml: {{ toJson .Values.rules }}
{{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "graft.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "graft.selector" . | nindent 6 }}
{{- end }}
