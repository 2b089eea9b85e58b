groups:
  - name: trialyard
    rules:
      - alert: TrialyardTrialsWaitBesideFreeRoom
        # A quota or a limit is meant to hold trials back, and NeverFits has an alert of its own.
        expr: |
          min by (pool) (
            sum by (pool, resource) (trialyard_pool_resources{resource=~"cpu|memory|gpu", state="free"})
            / (sum by (pool, resource) (trialyard_pool_resources) > 0)
          ) > 0.25
          and on (pool) trialyard_trials_waiting{reason!~"NeverFits|Quota|Limit"} > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Trials wait while {{ $value | humanizePercentage }} of the pool {{ $labels.pool }} is free.
          description: The dashboard shows which jobs wait, and `trialyard why JOB` what would let them start.

      - alert: TrialyardTrialsNeverFit
        expr: max by (namespace, tuningjob) (trialyard_trials_waiting{reason="NeverFits"}) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Trials of {{ $labels.namespace }}/{{ or $labels.tuningjob "a TrialGroup" }} fit no node.
          description: They wait until larger nodes join their pool. Their status says what they need.

      - alert: TrialyardManyTrialsFail
        # A job younger than the window has no earlier sample, and all its failures count.
        expr: |
          (
            max by (pool, namespace, tuningjob) (trialyard_trials{phase="failed"})
            - max by (pool, namespace, tuningjob) (last_over_time(trialyard_trials{phase="failed"}[1h] offset 30m))
            or max by (pool, namespace, tuningjob) (trialyard_trials{phase="failed"})
          ) >= 5
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} trials of {{ $labels.namespace }}/{{ or $labels.tuningjob "TrialGroups" }} failed in 30 minutes.'
          description: '`trialyard trials JOB` gives the reason for each.'

      - alert: TrialyardSilentTrialsHoldGpus
        expr: max by (pool, namespace, tuningjob) (trialyard_silent_gpus) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Silent trials of {{ $labels.namespace }}/{{ or $labels.tuningjob "TrialGroups" }} hold {{ $value }} GPUs.
          description: They run, but have stopped reporting. A reportTimeout, or the pool's maxReportTimeout, ends them.

      - alert: TrialyardHasNoLeader
        expr: absent(trialyard_leader == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of Trialyard leads, or none is scraped.
          description: Running trials go on, but none is started or stopped. Read the operator's log.
