{{/* Short enough for the longest suffix that the templates add. */}}
{{- define "trialyard.name" -}}
{{- $name := contains "trialyard" .Release.Name | ternary .Release.Name (print .Release.Name "-trialyard") -}}
{{- $name | replace "." "-" | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "trialyard.selector" -}}
app.kubernetes.io/name: trialyard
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
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [""]
  resources: [limitranges, persistentvolumeclaims, resourcequotas]
  verbs: [list, watch]
{{- end }}
