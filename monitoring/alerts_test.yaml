# promtool test rules monitoring/alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: only a pool with every resource to spare, and trials that it could hold, raises the alert
    interval: 1m
    input_series:
      - {series: 'trialyard_pool_resources{pool="idle", resource="cpu", state="free"}', values: 4+0x30}
      - {series: 'trialyard_pool_resources{pool="idle", resource="cpu", state="trials"}', values: 4+0x30}
      - {series: 'trialyard_pool_resources{pool="idle", resource="gpu", state="free"}', values: 0+0x30}
      - {series: 'trialyard_trials_waiting{pool="idle", namespace="a", tuningjob="split", reason="Fragmented"}', values: 3+0x30}

      - {series: 'trialyard_pool_resources{pool="gpus", resource="cpu", state="free"}', values: 60+0x30}
      - {series: 'trialyard_pool_resources{pool="gpus", resource="gpu", state="free"}', values: 0+0x30}
      - {series: 'trialyard_pool_resources{pool="gpus", resource="gpu", state="trials"}', values: 8+0x30}
      - {series: 'trialyard_trials_waiting{pool="gpus", namespace="a", tuningjob="busy", reason="ClusterBusy"}', values: 3+0x30}

      - {series: 'trialyard_pool_resources{pool="capped", resource="cpu", state="free"}', values: 8+0x30}
      - {series: 'trialyard_trials_waiting{pool="capped", namespace="b", tuningjob="split", reason="Quota"}', values: 3+0x30}
      - {series: 'trialyard_trials_waiting{pool="capped", namespace="c", tuningjob="big", reason="Limit"}', values: 3+0x30}
      - {series: 'trialyard_trials_waiting{pool="capped", namespace="b", tuningjob="split", reason="Queued"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: TrialyardTrialsWaitBesideFreeRoom, eval_time: 14m, exp_alerts: []}
      - alertname: TrialyardTrialsWaitBesideFreeRoom
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pool: idle, severity: warning}
            exp_annotations:
              summary: Trials wait while 50% of the pool idle is free.
              description: The dashboard shows which jobs wait, and `trialyard why JOB` what would let them start.

  - name: TrialGroups applied alone raise it too, for the pool in which they wait
    interval: 1m
    input_series:
      - {series: 'trialyard_pool_resources{pool="idle", resource="cpu", state="free"}', values: 4+0x30}
      - {series: 'trialyard_trials_waiting{pool="idle", namespace="a", reason="Fragmented"}', values: 1+0x30}

      - {series: 'trialyard_pool_resources{pool="full", resource="cpu", state="free"}', values: 0+0x30}
      - {series: 'trialyard_pool_resources{pool="full", resource="cpu", state="trials"}', values: 8+0x30}
      - {series: 'trialyard_pool_resources{pool="roomy", resource="cpu", state="free"}', values: 8+0x30}
      - {series: 'trialyard_trials_waiting{pool="full", namespace="b", reason="ClusterBusy"}', values: 1+0x30}
    alert_rule_test:
      - alertname: TrialyardTrialsWaitBesideFreeRoom
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pool: idle, severity: warning}
            exp_annotations:
              summary: Trials wait while 100% of the pool idle is free.
              description: The dashboard shows which jobs wait, and `trialyard why JOB` what would let them start.

  - name: NeverFits alerts unless an autoscaler answers in time
    interval: 1m
    input_series:
      - {series: 'trialyard_trials_waiting{namespace="a", tuningjob="huge", reason="NeverFits"}', values: 2+0x20}
      - {series: 'trialyard_trials_waiting{namespace="a", tuningjob="scaled", reason="NeverFits"}', values: 2+0x5 0+0x15}
      - {series: 'trialyard_trials_waiting{namespace="a", tuningjob="busy", reason="ClusterBusy"}', values: 2+0x20}
    alert_rule_test:
      - {alertname: TrialyardTrialsNeverFit, eval_time: 5m, exp_alerts: []}
      - alertname: TrialyardTrialsNeverFit
        eval_time: 12m
        exp_alerts:
          - exp_labels: {namespace: a, tuningjob: huge, severity: warning}
            exp_annotations:
              summary: Trials of a/huge fit no node.
              description: They wait until larger nodes join their pool. Their status says what they need.

  - name: recent failures count, also a new job's, and old ones do not count again under a new leader
    interval: 1m
    input_series:
      - {series: 'trialyard_trials{namespace="a", tuningjob="new", phase="failed", pod="2"}', values: _x55 5+0x60}
      - {series: 'trialyard_trials{namespace="a", tuningjob="old", phase="failed", pod="1"}', values: 40+0x27 stale}
      - {series: 'trialyard_trials{namespace="a", tuningjob="old", phase="failed", pod="2"}', values: _x32 42+0x80}
      - {series: 'trialyard_trials{namespace="a", tuningjob="pruned", phase="stopped", pod="2"}', values: 0+1x110}
    alert_rule_test:
      - alertname: TrialyardManyTrialsFail
        eval_time: 60m
        exp_alerts:
          - exp_labels: {namespace: a, tuningjob: new, severity: warning}
            exp_annotations:
              summary: 5 trials of a/new failed in 30 minutes.
              description: '`trialyard trials JOB` gives the reason for each.'
      - {alertname: TrialyardManyTrialsFail, eval_time: 100m, exp_alerts: []}

  - name: silent trials alert if they hold GPUs and stay silent
    interval: 1m
    input_series:
      - {series: 'trialyard_silent_gpus{pool="gpu", namespace="a", tuningjob="hung"}', values: 4+0x30}
      - {series: 'trialyard_silent_gpus{pool="gpu", namespace="a", tuningjob="slow"}', values: 1+0x10 0+0x20}
      - {series: 'trialyard_silent_gpus{pool="cpu", namespace="a", tuningjob="no-gpus"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: TrialyardSilentTrialsHoldGpus, eval_time: 10m, exp_alerts: []}
      - alertname: TrialyardSilentTrialsHoldGpus
        eval_time: 20m
        exp_alerts:
          - exp_labels: {pool: gpu, namespace: a, tuningjob: hung, severity: warning}
            exp_annotations:
              summary: Silent trials of a/hung hold 4 GPUs.
              description: They run, but have stopped reporting. A reportTimeout, or the pool's maxReportTimeout, ends them.

  - name: a hand-over is quiet, and two standbys or no replica at all are not
    interval: 1m
    input_series:
      - {series: 'trialyard_leader{pod="1"}', values: 1 1 1 0+0x12 stale}
      - {series: 'trialyard_leader{pod="2"}', values: 0 0 0 0 1+0x4 0+0x6 stale}
    alert_rule_test:
      - {alertname: TrialyardHasNoLeader, eval_time: 3m, exp_alerts: []}
      - {alertname: TrialyardHasNoLeader, eval_time: 7m, exp_alerts: []}
      - alertname: TrialyardHasNoLeader
        eval_time: 12m
        exp_alerts: &no-leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of Trialyard leads, or none is scraped.
              description: Running trials go on, but none is started or stopped. Read the operator's log.
      - {alertname: TrialyardHasNoLeader, eval_time: 30m, exp_alerts: *no-leader}
