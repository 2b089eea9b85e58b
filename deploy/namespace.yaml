# Generated from charts/trialyard by `make generate-deploy`.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: trialyard
