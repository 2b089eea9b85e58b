# Generated from charts/trialyard by `make generate-deploy`.
---
apiVersion: v1
kind: Service
metadata:
  name: trialyard
  namespace: "trialyard"
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
spec:
  selector:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
  ports:
    - {name: reports, port: 8080, targetPort: reports}
    - {name: metrics, port: 9090, targetPort: metrics}
