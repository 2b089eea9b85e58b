# Generated from charts/trialyard by `make generate-deploy`.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: trialyard
  namespace: "trialyard"
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
data:
  config.yaml: |
    pools:
    - name: default
      nodeSelector: {}
      policy: fairshare
    sizes: {}
