# ASHA over trials of two pods each.
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: spirals-asha}
spec:
  objective: {metric: accuracy, mode: max}
  parameters:
    - {name: lr, type: float, min: 0.0001, max: 0.1, log: true}
  search:
    seed: 7
    startWith: [{lr: 0.05}]
  scheduler:
    asha: {graceSteps: 3, reductionFactor: 3}
  maxTrials: 6
  maxSteps: 27
  parallelism: 2
  trialTemplate:
    image: trialyard-examples-torch:0.2.0
    command: [torchrun, -m, examples.pytorch.ddp, --epochs=27]
    env: [{name: OMP_NUM_THREADS, value: "1"}]
    bundles: [{name: trainer, count: 2, cpu: 1, memory: 1Gi}]
    # What the `restricted` pod security profile asks for.
    podTemplate:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: trial
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
