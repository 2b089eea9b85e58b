# ASHA with no Python and no image to build: a shell script descends x² and prints its loss.
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: shell-asha}
spec:
  objective: {metric: loss, mode: min}
  parameters:
    - {name: rate, type: float, min: 0.001, max: 0.5, log: true}
  search: {algorithm: random, seed: 7}
  scheduler:
    asha: {graceSteps: 1, reductionFactor: 3}
  maxTrials: 9
  maxSteps: 9
  trialTemplate:
    image: busybox:1.37
    env: [{name: RATE, value: "${params.rate}"}]
    command:
      - sh
      - -ec
      - |
        x=1
        for step in 1 2 3 4 5 6 7 8 9; do
          sleep 0.5  # Stands for the work of a step.
          x=$(awk -v x="$x" -v rate="$RATE" 'BEGIN { print x - rate * 2 * x }')
          awk -v x="$x" -v step="$step" 'BEGIN { print "step=" step, "loss=" x * x }'
        done
    bundles: [{cpu: 100m, memory: 64Mi}]
    # What the `restricted` pod security profile asks for.
    podTemplate:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: trial
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
