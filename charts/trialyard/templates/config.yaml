apiVersion: v1
kind: ConfigMap
{{ include "trialyard.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- pick .Values "pools" "sizes" | toYaml | nindent 4 }}
