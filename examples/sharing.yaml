# Two teams share 16 GPUs for a morning. Run it with
#
#   moorage run examples/sharing.yaml --config examples/sharing-config.yaml --db sharing.db

# Two racks of two nodes.
kind: Node
metadata: {name: a1, labels: {example.com/rack: a}}
status: {allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 4}}
---
kind: Node
metadata: {name: a2, labels: {example.com/rack: a}}
status: {allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 4}}
---
kind: Node
metadata: {name: b1, labels: {example.com/rack: b}}
status: {allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 4}}
---
kind: Node
metadata: {name: b2, labels: {example.com/rack: b}}
status: {allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 4}}
---
# Each team is guaranteed half, and lends what it leaves idle. A loan lasts at least 10 minutes.
kind: Queue
metadata: {name: lab}
spec: {minRuntime: 10m}
---
kind: Queue
metadata: {name: vision}
spec: {parent: lab, guarantee: {nvidia.com/gpu: 8}}
---
kind: Queue
metadata: {name: speech}
spec: {parent: lab, guarantee: {nvidia.com/gpu: 8}}
---
# 09:00. Vision starts three jobs, on 4 GPUs more than its guarantee.
type: ADDED
time: 2026-01-05T09:00:00Z
object:
  kind: Pod
  metadata: {name: sweep-0, labels: {moorage/queue: vision}, annotations: {moorage/run-time: 45m}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
type: ADDED
time: 2026-01-05T09:00:00Z
object:
  kind: Pod
  metadata: {name: sweep-1, labels: {moorage/queue: vision}, annotations: {moorage/run-time: 1h30m}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
type: ADDED
time: 2026-01-05T09:00:00Z
object:
  kind: Pod
  metadata: {name: sweep-2, labels: {moorage/queue: vision}, annotations: {moorage/run-time: 2h}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
# 09:05. Speech wants its half. One job has room. The other reclaims the loan at 09:10.
type: ADDED
time: 2026-01-05T09:05:00Z
object:
  kind: Pod
  metadata: {name: asr-0, labels: {moorage/queue: speech}, annotations: {moorage/run-time: 4h}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
type: ADDED
time: 2026-01-05T09:05:00Z
object:
  kind: Pod
  metadata: {name: asr-1, labels: {moorage/queue: speech}, annotations: {moorage/run-time: 4h}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
# 09:20. A gang needs a whole rack. At 09:35 it takes a hold on the one that will be free first.
type: ADDED
time: 2026-01-05T09:20:00Z
object:
  kind: PodGroup
  metadata: {name: train}
  spec: {minMember: 2, queue: vision, topology: {required: example.com/rack}}
---
type: ADDED
time: 2026-01-05T09:20:00Z
object:
  kind: Pod
  metadata: {name: train-0, labels: {scheduling.x-k8s.io/pod-group: train}, annotations: {moorage/run-time: 6h}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
type: ADDED
time: 2026-01-05T09:20:00Z
object:
  kind: Pod
  metadata: {name: train-1, labels: {scheduling.x-k8s.io/pod-group: train}, annotations: {moorage/run-time: 6h}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
# 09:45. A held node falls idle. A long job would delay the gang, so it waits for a hold of its own.
type: MODIFIED
time: 2026-01-05T09:45:00Z
object: {kind: Pod, metadata: {name: sweep-0}, status: {phase: Succeeded}}
---
type: ADDED
time: 2026-01-05T09:45:00Z
object:
  kind: Pod
  metadata: {name: tune, labels: {moorage/queue: speech}, annotations: {moorage/run-time: 3h}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
# 09:50. A short job will have ended in time, and is backfilled.
type: ADDED
time: 2026-01-05T09:50:00Z
object:
  kind: Pod
  metadata: {name: evaluate, labels: {moorage/queue: speech}, annotations: {moorage/run-time: 20m}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
type: MODIFIED
time: 2026-01-05T10:10:00Z
object: {kind: Pod, metadata: {name: evaluate}, status: {phase: Succeeded}}
---
# 10:30. The rack is free, and the gang starts when its hold said.
type: MODIFIED
time: 2026-01-05T10:30:00Z
object: {kind: Pod, metadata: {name: sweep-1}, status: {phase: Succeeded}}
