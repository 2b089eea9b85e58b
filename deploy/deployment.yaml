# Generated from charts/trialyard by `make generate-deploy`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trialyard
  namespace: "trialyard"
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "trialyard"
      app.kubernetes.io/instance: "trialyard"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trialyard
  namespace: "trialyard"
  labels:
    app.kubernetes.io/name: "trialyard"
    app.kubernetes.io/instance: "trialyard"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: "trialyard"
      app.kubernetes.io/instance: "trialyard"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: trialyard
        app.kubernetes.io/name: trialyard
        app.kubernetes.io/version: 0.2.0
    spec:
      serviceAccountName: trialyard
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "trialyard"
              app.kubernetes.io/instance: "trialyard"
      containers:
        - name: operator
          image: "trialyard:0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - --config=/etc/trialyard/config/config.yaml
            # Every address, of IPv4 and of IPv6.
            - --address=
            - --report-port=8080
            - --health-port=8081
            - --metrics-port=9090
            - --report-url=https://trialyard.$(POD_NAMESPACE).svc:8080
            - --leader-elect
            - --lease-namespace=$(POD_NAMESPACE)
            - --lease-name=trialyard
            - --advertise-address=$(POD_IP)
            - "--helper-image=trialyard:0.2.0"
            - --placeholder-priority-class=trialyard-placeholder
            - "--sidecar-image=trialyard:0.2.0"
            - --log-format=json
            - --log-level=info
            - --tls-secret=trialyard-tls
            - --upgrade-crds
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: reports, containerPort: 8080}
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 9090}
          # A large cluster takes a while to list.
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 10
            timeoutSeconds: 10
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 2Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/trialyard/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: trialyard}
