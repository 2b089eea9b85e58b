# Two members, each blind along one axis. Together they come close to the maximum of 1.2.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: toy-pbt}
spec:
  objective: {metric: q, mode: max}
  parameters:
    - {name: h0, type: float, min: 0, max: 1}
    - {name: h1, type: float, min: 0, max: 1}
  search:
    seed: 7
    startWith: [{h0: 1, h1: 0}, {h0: 0, h1: 1}]
  scheduler:
    pbt: {interval: 4, resampleProbability: 0.5, synchronous: true}
  maxTrials: 2
  maxSteps: 100
  trialTemplate:
    image: trialyard-examples:0.2.0
    command: [python, -m, examples.toy.train]
    bundles: [{cpu: 100m, memory: 128Mi}]
    storage: {claimName: shared}
    # What the `restricted` pod security profile asks for.
    podTemplate:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: trial
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
