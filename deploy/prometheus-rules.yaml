# Alerts for every pool that Prometheus scrapes, at an interval of 30 s or less. To narrow them,
# replace the `pool` matcher throughout, as the Helm chart does.
#
# A pool is known by its name and, in Kubernetes, its namespace. Every copy reports the pool's
# gauges, so those are taken from the leader. Counters are each process's own, so they are summed.
groups:
  - name: moorage-service
    rules:
      - alert: MoorageNotScraped
        expr: absent(moorage_leader{pool=~".+"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no metrics from Moorage
          description: Check that the service runs, and that Prometheus can reach its --http address.

      # A pool whose copies are all gone has no series, so it is remembered for a day.
      - alert: MoorageNoLeader
        expr: |
          group by (namespace, pool) (last_over_time(moorage_leader{pool=~".+"}[1d]))
          unless on (namespace, pool) moorage_leader{pool=~".+"} == 1
        # A failover of seconds can hide the leader for a whole scrape interval more.
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} has no leader, and nothing is scheduled
          description: Read the copies' last messages. They name what cannot be reached, or a token for --accept.

      - alert: MoorageSeveralLeaders
        expr: sum by (namespace, pool) (moorage_leader{pool=~".+"}) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Pool {{ $labels.pool }} has {{ $value }} leaders
          description: Check that the copies use one database, and that none is scraped twice.

      - alert: MoorageNoStandby
        expr: |
          group by (namespace, pool) (moorage_leader{pool=~".+"} == 1)
          unless on (namespace, pool)
          (moorage_ready{pool=~".+"} == 1 unless moorage_leader{pool=~".+"} == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has no standby that is ready
          description: Start a second copy, or read its messages. Until then, a failover takes a whole recovery.

      # Copies are scraped at different moments, so it is compared with the leader of a while ago.
      - alert: MoorageStandbyBehind
        expr: |
          (moorage_seq{pool=~".+"} unless moorage_leader{pool=~".+"} == 1)
          < on (namespace, pool) group_left ()
          max by (namespace, pool) (moorage_seq{pool=~".+"} offset 1m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Standby {{ $labels.instance }} of pool {{ $labels.pool }} is over a minute behind
          description: Check its CPU and its connection to the database. It cannot lead until it has caught up.

      - alert: MoorageFailing
        expr: sum by (namespace, pool) (rate(moorage_failures_total{pool=~".+"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} keeps losing Kafka, the database or its lease
          description: The service's "will try again" messages say which.

      # A backlog that stands still also dips now and then, so catching up means losing a tenth.
      - alert: MoorageInputBacklog
        expr: |
          max by (namespace, pool) (moorage_input_lag_records{pool=~".+"}) > 1000
          > 0.9 * max by (namespace, pool) (moorage_input_lag_records{pool=~".+"} offset 2m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has {{ $value | humanize }} unread events, and is not catching up
          description: If the leader uses a whole core, find the producer that floods it or split the pool. If not, commits or publishing are slow.

      - alert: MooragePublishBacklog
        expr: max by (namespace, pool) (moorage_publish_lag_decisions{pool=~".+"}) > 10000
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has {{ $value | humanize }} decisions that are not published
          description: Check Kafka's brokers, and how long the database takes to commit.

      - alert: MoorageSlowCycles
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, pool, le) (rate(moorage_cycle_seconds_bucket{pool=~".+"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Cycles of pool {{ $labels.pool }} take {{ $value | humanizeDuration }}
          description: Check that the leader has a core to itself. `moorage get pods` shows any large gang or preemptor that is being tried.

      - alert: MoorageTablesBehind
        expr: max by (namespace, pool) (moorage_table_lag_seconds{pool=~".+"}) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The SQL tables of pool {{ $labels.pool }} are {{ $value | humanizeDuration }} behind
          description: Scheduling goes on. Read the leader's messages, and look for a lock on the tables.

      - alert: MoorageObjectSetAside
        expr: sum by (namespace, pool) (increase(moorage_set_aside_total{pool=~".+"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: The scheduler of pool {{ $labels.pool }} failed on an object, and set it aside
          description: The leader's "set aside" message names it. Report the traceback, and send the object in another form.

  - name: moorage-orchestrator
    rules:
      # An adapter that fails before its first sync exits, so it is remembered as a pool is.
      - alert: MoorageAdapterNotSynced
        expr: |
          group by (namespace, pool) (last_over_time(moorage_adapter_synced{pool=~".+"}[1d]))
          unless on (namespace, pool) moorage_adapter_synced{pool=~".+"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The adapter of pool {{ $labels.pool }} is down or cannot sync, so no pod starts
          description: Read its last messages. If its node is dead, delete the node so that the adapter starts elsewhere.

      - alert: MoorageSyncOpen
        expr: |
          max by (namespace, pool)
          (moorage_open_sync_seconds{pool=~".+"} and moorage_leader{pool=~".+"} == 1) > 60
        labels: {severity: warning}
        annotations:
          summary: A sync has stopped pool {{ $labels.pool }} for {{ $value | humanizeDuration }}
          description: Check the producer that sent SYNC_BEGIN. Send SYNC_ABORT, or the sync ends by itself after 5 minutes.

      - alert: MoorageSyncAborted
        expr: sum by (namespace, pool) (increase(moorage_aborted_syncs_total{pool=~".+"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A sync of pool {{ $labels.pool }} was aborted
          description: It deleted nothing, so pods that have gone may still hold room. Have the orchestrator sync again.

      - alert: MoorageEventsRejected
        expr: |
          sum by (namespace, pool)
          (increase(moorage_decisions_total{pool=~".+", type="rejected"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has rejected events
          description: "`moorage get decisions` has each one's source, and what to change."

      - alert: MoorageBindsFailing
        expr: sum by (namespace, pool) (rate(moorage_failed_binds_total{pool=~".+"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pods of pool {{ $labels.pool }} keep failing to start
          description: "`moorage get events --type BIND_FAILED` has each one's node and reason."

      - alert: MoorageSuspectNodes
        expr: |
          max by (namespace, pool)
          (moorage_suspect_nodes{pool=~".+"} and moorage_leader{pool=~".+"} == 1) > 0
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has {{ $value }} node(s) where pods fail to start
          description: "`moorage status` names them, and `moorage explain --node NAME` says what failed. Mend or cordon each."

      - alert: MoorageVictimsLinger
        expr: |
          max by (namespace, pool)
          (moorage_oldest_reservation_seconds{pool=~".+"} and moorage_leader{pool=~".+"} == 1) > 600
        labels: {severity: warning}
        annotations:
          summary: A pod of pool {{ $labels.pool }} has waited {{ $value | humanizeDuration }} for its victims to leave
          description: "`moorage get pods` shows them as evicting. Stop them, or have the orchestrator send PREEMPT_FAILED."

  # What is too long or too full depends on the pool, so change these thresholds to suit it.
  - name: moorage-waits
    rules:
      - alert: MooragePodWaitsLong
        expr: |
          max by (namespace, pool)
          (moorage_oldest_waiting_pod_seconds{pool=~".+"} and moorage_leader{pool=~".+"} == 1) > 3600
        labels: {severity: info}
        annotations:
          summary: A pod of pool {{ $labels.pool }} has waited {{ $value | humanizeDuration }}
          description: "`moorage get pods` says why each pod waits, and `moorage explain POD` what would help."

      - alert: MoorageWaitsLong
        expr: |
          histogram_quantile(0.9,
            sum by (namespace, pool, le) (rate(moorage_wait_seconds_bucket{pool=~".+"}[30m]))) > 900
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A tenth of the pods of pool {{ $labels.pool }} wait over 15 minutes for a node
          description: The dashboard shows which queues wait, and which resource is short.

      - alert: MoorageResourceShort
        expr: |
          max by (namespace, pool, resource) (
            (moorage_waiting_requests{pool=~".+"} > 0)
            + moorage_requested{pool=~".+"} > moorage_allocatable{pool=~".+"}
            and ignoring (resource) moorage_leader{pool=~".+"} == 1)
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Pods of pool {{ $labels.pool }} ask for more {{ $labels.resource }} than it has
          description: Add some, or look in `moorage get pods` for a request that is a mistake.

      - alert: MoorageQueueBelowEntitlement
        expr: |
          max by (namespace, pool, queue, resource) (
            moorage_queue_usage{pool=~".+"} < 0.5 * moorage_queue_entitlement{pool=~".+"}
            and ignoring (resource) moorage_queue_waiting_pods{pool=~".+"} > 0
            and ignoring (queue, resource) moorage_leader{pool=~".+"} == 1)
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Queue {{ $labels.queue }} of pool {{ $labels.pool }} gets under half of its {{ $labels.resource }}
          description: Its pods fit nowhere, or may not evict yet. `moorage explain POD` says which.

      - alert: MoorageQueueKeepsLosingPods
        expr: sum by (namespace, pool, queue) (rate(moorage_queue_victims_total{pool=~".+"}[10m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Pods of queue {{ $labels.queue }} in pool {{ $labels.pool }} have been evicted for an hour
          description: Raise its minRuntime or its guarantee, so that they get work done.
