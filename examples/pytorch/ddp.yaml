# One model trained on two pods. torchrun needs no flags.
apiVersion: trialyard.dev/v1
kind: TrialGroup
metadata: {name: spirals}
spec:
  image: trialyard-examples-torch:0.2.0
  command: [torchrun, -m, examples.pytorch.ddp]
  env: [{name: OMP_NUM_THREADS, value: "1"}]
  params: {lr: 0.05, epochs: 10}
  bundles: [{name: trainer, count: 2, cpu: 1, memory: 1Gi}]
  # What the `restricted` pod security profile asks for.
  podTemplate:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: trial
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
