{{- /* Helm never upgrades a chart's crds/ folder, so these are templates, marked to outlive the release. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $keep := dict "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml (set $crd "metadata" (merge $crd.metadata $keep)) }}
{{- end }}
{{- end }}
