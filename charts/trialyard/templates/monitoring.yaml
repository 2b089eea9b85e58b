{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "trialyard.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "trialyard.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # Keeps the job's namespace in the label of that name, where Prometheus would put the operator's.
      honorLabels: true
      authorization:
        credentials: {name: {{ include "trialyard.name" . }}-metrics, key: token}
      {{- if .Values.tls.enabled }}
      scheme: https
      tlsConfig:
        serverName: {{ include "trialyard.name" . }}.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ include "trialyard.tlsSecret" . | quote }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "trialyard.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
{{- $suffix := print "-" (base $path | trimSuffix ".json") }}
{{ include "trialyard.metadata" (dict "root" $ "suffix" $suffix "labels" $.Values.dashboards.labels) }}
data:
  trialyard-{{ base $path }}: |
    {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
