image:
  # Built from the repository's Dockerfile, and pushed where your nodes can pull it.
  repository: trialyard
  # Empty means the chart's appVersion. A digest takes the tag's place.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The first takes the place of "trialyard" in names and labels, the second of the objects' whole name.
nameOverride: ""
fullnameOverride: ""

# One replica leads. The others pass reports on to it, and take over when it goes.
replicas: 2

# The namespaces whose jobs it runs, which must exist. Empty means all.
watchNamespaces: []

# A node belongs to the first pool that selects it. examples/ has two more pools.
# The operator rereads pools and sizes when they change, with no restart.
pools:
  - name: default
    nodeSelector: {}
    policy: fairshare
# Named sizes for bundles, such as gpu.small: {cpu: 8, gpu: 1, memory: 32Gi}
sizes: {}

# An image with sh, for the short pods that tidy a job's volume in the job's own namespace.
# Empty means the operator's image.
helperImage: ""

# The pods that show waiting trials to a cluster autoscaler, in pools that set scaleUpTrials.
placeholders:
  # Empty means the operator's default pause image.
  image: ""
  # An existing PriorityClass below every real pod's. Empty makes one of priority -1.
  priorityClassName: ""

log:
  level: info
  format: json

crds:
  # Creates the CRDs, and lets the operator upgrade them. Turn it off where something else does that.
  install: true

rbac:
  # Lets those who have the view, edit or admin role use TuningJobs and TrialGroups.
  aggregate: true

# HTTPS for the endpoint that trials report to, and for the metrics.
tls:
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt, for <service>.<namespace>.svc.
  # Empty lets the operator make one, which it keeps in the Secret <service>-tls.
  secretName: ""

networkPolicy:
  enabled: false
  # The peers that may reach the metrics. Empty means everyone.
  metricsFrom: []

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 2Gi

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
