# PBT in any language: each pod loads a checkpoint, trains for one interval, saves and exits 0.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: shared}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: trialyard.dev/v1
kind: TuningJob
metadata: {name: shell-pbt}
spec:
  objective: {metric: loss, mode: min}
  parameters:
    - {name: rate, type: float, min: 0.001, max: 0.3, log: true}
  search: {algorithm: random, seed: 7}
  scheduler:
    pbt: {interval: 4, synchronous: true}
  maxTrials: 4
  maxSteps: 16
  trialTemplate:
    image: busybox:1.37
    env: [{name: RATE, value: "${params.rate}"}]
    command:
      - sh
      - -ec
      - |
        x=1
        if [ -n "$TRIALYARD_RESTORE_DIR" ]; then x=$(cat "$TRIALYARD_RESTORE_DIR/x"); fi
        step=$TRIALYARD_START_STEP
        while [ "$step" -lt "$TRIALYARD_UNTIL_STEP" ]; do
          step=$((step + 1))
          x=$(awk -v x="$x" -v rate="$RATE" 'BEGIN { print x - rate * 2 * x }')
          awk -v x="$x" -v step="$step" 'BEGIN { print "step=" step, "loss=" x * x }'
        done
        echo "$x" > "$TRIALYARD_CHECKPOINT_DIR/x"
    bundles: [{cpu: 100m, memory: 64Mi}]
    storage: {claimName: shared}
    # What the `restricted` pod security profile asks for.
    podTemplate:
      spec:
        securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: trial
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
