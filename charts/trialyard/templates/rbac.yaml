{{- $name := include "trialyard.name" . -}}
{{- $clusterName := include "trialyard.clusterName" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "trialyard.metadata" (dict "root" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}
  labels:
    {{- include "trialyard.labels" . | nindent 4 }}
rules:
  # Every pod takes room on a node, whatever its namespace.
  - apiGroups: [""]
    resources: [nodes, persistentvolumes, pods]
    verbs: [list, watch]
  # And every claim takes devices. A cluster without this API ignores the rule.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [list, watch]
  # Where a trial that Kueue has admitted may run, and its priority there.
  - apiGroups: [kueue.x-k8s.io]
    resources: [resourceflavors, workloadpriorityclasses]
    verbs: [get]
  # Pod affinity can select namespaces by their labels.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Tells which claims bind at first use, and where.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # Tells which pod a report comes from.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # Tells who may read the metrics.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if .Values.crds.install }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [tuningjobs.trialyard.dev, trialgroups.trialyard.dev]
    verbs: [get, patch]
  {{- end }}
  {{- if not .Values.watchNamespaces }}
  {{- include "trialyard.jobRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterName }}
  labels:
    {{- include "trialyard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $clusterName }}}
{{ include "trialyard.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "trialyard.metadata" (dict "root" . "suffix" "-leader") }}
rules:
  # RBAC cannot limit create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
  {{- if and .Values.tls.enabled (not .Values.tls.secretName) }}
  # Its certificate. It is created by a server-side apply, which RBAC can limit to one name.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "trialyard.tlsSecret" . }}]
    verbs: [get, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "trialyard.metadata" (dict "root" . "suffix" "-leader") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-leader}
{{ include "trialyard.subjects" . }}
{{- range uniq .Values.watchNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels:
    {{- include "trialyard.labels" $ | nindent 4 }}
rules:
  {{- include "trialyard.jobRules" $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
  labels:
    {{- include "trialyard.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "trialyard.subjects" $ }}
{{- end }}
