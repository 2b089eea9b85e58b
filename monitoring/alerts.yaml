groups:
  - name: trialyard
    rules:
      - alert: TrialyardTrialsWaitBesideFreeRoom
        # A quota is meant to hold trials back, and NeverFits has an alert of its own.
        # pool_share names the pool of all that is unfinished. A namespace's TrialGroups applied alone share
        # their labels, so where they use several pools it is not known in which they wait.
        expr: |
          min by (pool) (
            sum by (pool, resource) (trialyard_pool_resources{resource=~"cpu|memory|gpu", state="free"})
            / (sum by (pool, resource) (trialyard_pool_resources) > 0)
          ) > 0.25
          and on (pool) (
            trialyard_pool_share
            and on (namespace, tuningjob) trialyard_trials_waiting{reason!~"NeverFits|Quota"} > 0
            and on (namespace, tuningjob)
              count by (namespace, tuningjob) (max by (namespace, tuningjob, pool) (trialyard_pool_share)) == 1
          )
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
            max by (namespace, tuningjob) (trialyard_trials{phase="failed"})
            - max by (namespace, tuningjob) (last_over_time(trialyard_trials{phase="failed"}[1h] offset 30m))
            or max by (namespace, tuningjob) (trialyard_trials{phase="failed"})
          ) >= 5
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} trials of {{ $labels.namespace }}/{{ or $labels.tuningjob "TrialGroups" }} failed in 30 minutes.'
          description: '`trialyard trials JOB` gives the reason for each.'

      - alert: TrialyardHasNoLeader
        expr: absent(trialyard_leader == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of Trialyard leads, or none is scraped.
          description: Running trials go on, but none is started or stopped. Read the operator's log.
