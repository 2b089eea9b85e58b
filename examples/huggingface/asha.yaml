# ASHA over a fine-tune of DistilBERT. The pod downloads the model once, and stays warm between trials.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 5Gi}}
---
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: tickets}
spec:
  objective: {metric: eval_accuracy, mode: max}
  parameters:
    - {name: lr, type: float, min: 0.000003, max: 0.003, log: true}
    - {name: weight_decay, type: float, min: 0, max: 0.3}
  search:
    seed: 7
    startWith: [{lr: 0.00005, weight_decay: 0}]
  scheduler:
    asha: {graceSteps: 1, reductionFactor: 2}
  maxTrials: 6
  maxSteps: 4
  parallelism: 1
  trialTemplate:
    image: trialyard-examples-torch:0.2.0
    command: [python, -m, examples.huggingface.finetune]
    env: [{name: OMP_NUM_THREADS, value: "1"}, {name: HF_HUB_DISABLE_TELEMETRY, value: "1"}]
    bundles: [{cpu: 1, memory: 2Gi}]
    storage: {claimName: shared}
    # What the `restricted` pod security profile asks for.
    podTemplate:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: trial
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
