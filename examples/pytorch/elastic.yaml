# Starts on two pods or three, grows into free room, and shrinks when it loses a pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: trialyard.dev/v1
kind: TrialGroup
metadata: {name: spirals-elastic}
spec:
  image: trialyard-examples-torch:0.2.0
  command: [torchrun, -m, examples.pytorch.ddp]
  env: [{name: OMP_NUM_THREADS, value: "1"}]
  params: {lr: 0.01, epochs: 500}
  bundles: [{name: trainer, count: 3, minCount: 2, cpu: 1, memory: 1Gi}]
  # torchrun restarts every worker when the group changes, and they go on from a checkpoint.
  storage: {claimName: shared}
  # What the `restricted` pod security profile asks for.
  podTemplate:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: trial
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
