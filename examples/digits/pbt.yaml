# PBT with the SDK. The command names no parameter, so a replaced member keeps its pod and process.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: digits-pbt}
spec:
  objective: {metric: accuracy, mode: max}
  parameters:
    - {name: lr, type: float, min: 0.0001, max: 0.1, log: true}
    - {name: momentum, type: float, min: 0, max: 0.95}
    # A checkpoint fits only a network of its own width.
    - {name: width, type: choice, values: [32, 64, 128], mutable: false}
  search: {algorithm: random, seed: 7}
  scheduler:
    pbt: {interval: 3, synchronous: true}
  maxTrials: 4
  maxSteps: 24
  trialTemplate:
    image: trialyard-examples:0.2.0
    command: [python, -m, examples.digits.pbt]
    env: [{name: OMP_NUM_THREADS, value: "1"}]
    bundles: [{cpu: 500m, memory: 512Mi}]
    storage: {claimName: shared}
    # What the `restricted` pod security profile asks for.
    podTemplate:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: trial
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
