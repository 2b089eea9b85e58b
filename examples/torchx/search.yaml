# A TuningJob that lacks only the program, which a component provides:
#   torchx run -s trialyard -cfg manifest=examples/torchx/search.yaml \
#     examples/torchx/components.py:digits --lr '${params.lr}' --epochs 9
apiVersion: trialyard.dev/v1
kind: TuningJob
spec:
  objective: {metric: accuracy, mode: max}
  parameters:
    - {name: lr, type: float, min: 1e-4, max: 0.1, log: true}
  search: {seed: 7}
  scheduler:
    asha: {graceSteps: 1, reductionFactor: 3}
  maxTrials: 4
  maxSteps: 9
