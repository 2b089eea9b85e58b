{{- /*
A rollback applies an earlier revision's objects, and an earlier CRD strips the newer fields from every stored job.
So no revision holds the CRDs: a hook creates those that are missing, and the operator upgrades them.
`helm template` sees no cluster and makes no revision. It prints them as ordinary objects, for Argo CD among others.
*/}}
{{- if .Values.crds.install }}
{{- $inCluster := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "cluster-admin" }}
{{- $annotations := dict "helm.sh/resource-policy" "keep" }}
{{- if $inCluster }}
{{- $_ := set $annotations "helm.sh/hook" "pre-install,pre-upgrade" }}
{{- end }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- if not (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name) }}
---
{{ toYaml (set $crd "metadata" (merge $crd.metadata (dict "annotations" $annotations))) }}
{{- end }}
{{- end }}
{{- end }}
