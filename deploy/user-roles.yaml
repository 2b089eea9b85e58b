# Generated from charts/trialyard by `make generate-deploy`.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trialyard-view
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [trialyard.dev]
    resources: [tuningjobs, tuningjobs/status, trialgroups, trialgroups/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trialyard-edit
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # The status is the operator's record, and stays read-only.
  - apiGroups: [trialyard.dev]
    resources: [tuningjobs, trialgroups]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
