# Generated from charts/trialyard by `make generate-deploy`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trialyard
  namespace: "trialyard"
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trialyard
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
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
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [tuningjobs.trialyard.dev, trialgroups.trialyard.dev]
    verbs: [get, patch]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trialyard
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trialyard}
subjects:
  - kind: ServiceAccount
    name: trialyard
    namespace: "trialyard"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trialyard-leader
  namespace: "trialyard"
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
rules:
  # RBAC cannot limit create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [trialyard]
    verbs: [get, update]
  # Its certificate. It is created by a server-side apply, which RBAC can limit to one name.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [trialyard-tls]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trialyard-leader
  namespace: "trialyard"
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trialyard-leader}
subjects:
  - kind: ServiceAccount
    name: trialyard
    namespace: "trialyard"
