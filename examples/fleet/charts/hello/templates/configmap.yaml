apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  message: {{ printf "%s, %s" .Values.greeting .Values.global.greenhouse.clusterName | quote }}
