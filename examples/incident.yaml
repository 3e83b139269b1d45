# A night on three workers, for the examples in docs/debugging.md.
- {type: ADDED, time: "2026-01-06T02:00:00Z", object: {kind: Node, metadata: {name: worker-1, labels: {disk: ssd}}, status: {allocatable: {cpu: 4}}}}
- {type: ADDED, object: &worker-2 {kind: Node, metadata: {name: worker-2, labels: {disk: ssd}}, status: {allocatable: {cpu: 32}}}}
- {type: ADDED, object: {kind: Node, metadata: {name: worker-3, labels: {disk: hdd}}, status: {allocatable: {cpu: 4}}}}
- {type: ADDED, object: &cache {kind: Pod, metadata: {name: cache}, spec: {resources: {requests: {cpu: 2}}}}}
# 02:10. Three jobs go to worker-2, the emptiest node. Its disk is full, so none of them starts.
- {type: ADDED, time: "2026-01-06T02:10:00Z", object: {kind: Pod, metadata: {name: etl-0}, spec: &job {resources: {requests: {cpu: 2}}}}}
- {type: ADDED, object: {kind: Pod, metadata: {name: etl-1}, spec: *job}}
- {type: ADDED, object: {kind: Pod, metadata: {name: etl-2}, spec: *job}}
- {type: BIND_FAILED, time: "2026-01-06T02:10:05Z", reason: &full no space left on device, object: {kind: Pod, metadata: {name: etl-0}, spec: {nodeName: worker-2}}}
- {type: BIND_FAILED, reason: *full, object: {kind: Pod, metadata: {name: etl-1}, spec: {nodeName: worker-2}}}
- {type: BIND_FAILED, reason: *full, object: {kind: Pod, metadata: {name: etl-2}, spec: {nodeName: worker-2}}}
# 02:12. Someone cordons it.
- {type: MODIFIED, time: "2026-01-06T02:12:00Z", object: {<<: *worker-2, spec: {unschedulable: true}}}
# 02:20. One pod needs a whole worker, and another asks for a disk that no node has.
- {type: ADDED, time: "2026-01-06T02:20:00Z", object: {kind: Pod, metadata: {name: index}, spec: {resources: {requests: {cpu: 4}}}}}
- {type: ADDED, object: {kind: Pod, metadata: {name: backup}, spec: {nodeSelector: {disk: nvme}, resources: {requests: {cpu: 1}}}}}
# 02:30. worker-2 stops answering, and the orchestrator removes it, with the pod that ran there.
- {type: DELETED, time: "2026-01-06T02:30:00Z", reason: no heartbeat for 5 minutes, object: *worker-2}
- {type: DELETED, reason: its node is gone, object: *cache}
# 02:40. A job fails, which leaves worker-3 empty.
- {type: MODIFIED, time: "2026-01-06T02:40:00Z", reason: exit status 137, object: {kind: Pod, metadata: {name: etl-1}, status: {phase: Failed}}}
