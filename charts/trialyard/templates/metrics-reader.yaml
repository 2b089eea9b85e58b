{{- $name := include "trialyard.name" . -}}
{{- $role := print (include "trialyard.clusterName" .) "-metrics" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "trialyard.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- if .Values.serviceMonitor.enabled }}
---
# The ServiceMonitor brings a token of its own, so it works whatever rights Prometheus has.
apiVersion: v1
kind: ServiceAccount
{{ include "trialyard.metadata" (dict "root" . "suffix" "-metrics") }}
---
apiVersion: v1
kind: Secret
{{ include "trialyard.metadata" (dict "root" . "suffix" "-metrics") }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}-metrics
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "trialyard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-metrics
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
