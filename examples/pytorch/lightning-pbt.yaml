# PBT on PyTorch Lightning. Each member is one pod with two processes.
# With `python -m` in place of torchrun, Lightning starts the second process itself.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: spirals-pbt}
spec:
  objective: {metric: accuracy, mode: max}
  parameters:
    - {name: lr, type: float, min: 0.0001, max: 0.1, log: true}
  search:
    seed: 7
    startWith: [{lr: 0.05}, {lr: 0.0001}]
  scheduler:
    pbt: {interval: 3, resampleProbability: 0, synchronous: true}
  maxTrials: 2
  maxSteps: 6
  trialTemplate:
    image: trialyard-examples-torch:0.2.0
    command: [torchrun, --standalone, --nproc-per-node=2, -m, examples.pytorch.lightning_pbt]
    env: [{name: OMP_NUM_THREADS, value: "1"}]
    bundles: [{cpu: 2, memory: 2Gi}]
    storage: {claimName: shared}
    # What the `restricted` pod security profile asks for.
    podTemplate:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: trial
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
