# Generated from charts/trialyard by `make generate-deploy`.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: trialyard-placeholder
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
description: Pods that show waiting trials to a cluster autoscaler, and yield to any real pod.
value: -1
preemptionPolicy: Never
