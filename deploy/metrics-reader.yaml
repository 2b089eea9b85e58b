# Generated from charts/trialyard by `make generate-deploy`.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trialyard-metrics
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
