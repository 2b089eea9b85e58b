{{/* Short enough for the longest suffix that the templates add. */}}
{{- define "trialyard.name" -}}
{{- $chart := .Values.nameOverride | default "trialyard" -}}
{{- $name := contains $chart .Release.Name | ternary .Release.Name (print .Release.Name "-" $chart) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* For what has no namespace. The release's is added if a release of this name elsewhere came first. */}}
{{- define "trialyard.clusterName" -}}
{{- $name := include "trialyard.name" . -}}
{{- $long := print $name "-" .Release.Namespace -}}
{{- $first := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $name | dig "metadata" "annotations" "meta.helm.sh/release-namespace" .Release.Namespace -}}
{{- $before := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $long | dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" -}}
{{- or (ne $first .Release.Namespace) (eq $before .Release.Namespace) | ternary $long $name -}}
{{- end }}

{{- define "trialyard.tlsSecret" -}}
{{- .Values.tls.secretName | default (print (include "trialyard.name" .) "-tls") -}}
{{- end }}

{{- define "trialyard.selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default "trialyard" | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trialyard.labels" -}}
{{ include "trialyard.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes root, and optionally suffix and labels. */}}
{{- define "trialyard.metadata" -}}
metadata:
  name: {{ include "trialyard.name" .root }}{{ .suffix | default "" }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "trialyard.labels" .root | nindent 4 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "trialyard.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "trialyard.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "trialyard.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* What the operator does in the namespaces whose jobs it runs. */}}
{{- define "trialyard.jobRules" -}}
- apiGroups: [trialyard.dev]
  resources: [tuningjobs]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [trialyard.dev]
  resources: [trialgroups]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [trialyard.dev]
  resources: [tuningjobs/status, trialgroups/status]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [create, patch, delete]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [services]
  verbs: [create, delete]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaimtemplates]
  verbs: [list, watch, create]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [limitranges, persistentvolumeclaims, resourcequotas]
  verbs: [list, watch]
{{- end }}
