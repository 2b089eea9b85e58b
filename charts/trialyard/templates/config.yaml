{{- $seen := list }}
{{- range $index, $pool := .Values.pools }}
{{- if has $pool.name $seen }}
{{- fail (printf "pools[%d].name: there are two pools named %s" $index $pool.name) }}
{{- end }}
{{- $seen = append $seen $pool.name }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "trialyard.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- pick .Values "pools" "sizes" | toYaml | nindent 4 }}
