# A TrialGroup on its own: two pods that start together or not at all, never on the same node.
apiVersion: trialyard.dev/v1
kind: TrialGroup
metadata: {name: strict-spread}
spec:
  image: busybox:1.37
  env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
  command: [sh, -c, 'echo "rank $RANK of $WORLD_SIZE on $NODE, led by $MASTER_ADDR"; sleep 3']
  strategy: StrictSpread
  bundles: [{name: worker, count: 2, cpu: 100m, memory: 64Mi}]
  # What the `restricted` pod security profile asks for.
  podTemplate:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: trial
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
