apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "trialyard.clusterName" . }}-view
  labels:
    {{- include "trialyard.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [trialyard.dev]
    resources: [tuningjobs, tuningjobs/status, trialgroups, trialgroups/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "trialyard.clusterName" . }}-edit
  labels:
    {{- include "trialyard.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  # The status is the operator's record, and stays read-only.
  - apiGroups: [trialyard.dev]
    resources: [tuningjobs, trialgroups]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
