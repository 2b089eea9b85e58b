# Two ways to share GPUs. Label each node with its pool, and name the pool in a job's `pool` field:
#   kubectl label node NODE trialyard.dev/pool=distributed
pools:
  # First come, first served, and nothing is taken back. A group that cannot get its room soon fails.
  - name: distributed
    nodeSelector: {trialyard.dev/pool: distributed}
    policy: fifo
    preemption: false
    gpusPerPod: [1, 2, 4]
    queueTimeout: 5m

  # Equal shares. A job above its share gives room back, and has the grace period to save first.
  - name: elastic
    nodeSelector: {trialyard.dev/pool: elastic}
    policy: fairshare
    preemption: true
    reclaimGracePeriod: 120s
    gpusPerPod: [1]

  # All other nodes, for jobs that name no pool.
  - name: default
