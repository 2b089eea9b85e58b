# ASHA over an ordinary training script. Its reports are read from the log.
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: digits-asha}
spec:
  objective: {metric: accuracy, mode: max}
  parameters:
    - {name: lr, type: float, min: 0.0001, max: 0.1, log: true}
    - {name: momentum, type: float, min: 0, max: 0.95}
    - {name: width, type: choice, values: [16, 64, 256]}
  search: {algorithm: random, seed: 7}
  scheduler:
    asha: {graceSteps: 1, reductionFactor: 3}
  maxTrials: 12
  maxSteps: 27
  parallelism: 4
  trialTemplate:
    image: trialyard-examples:0.2.0
    command: [python, -m, examples.digits.train]
    args: ["--lr=${params.lr}", "--momentum=${params.momentum}", "--width=${params.width}", --epochs=27]
    env: [{name: OMP_NUM_THREADS, value: "1"}]
    bundles: [{cpu: 500m, memory: 512Mi}]
    # What the `restricted` pod security profile asks for.
    podTemplate:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: trial
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
