# A morning in a small cluster. Run it with
#
#   moorage run examples/cluster.yaml --db demo.db
#
# A bare object is added as it stands. An event wraps one with a `type` and a `time`, and
# Moorage schedules whenever the time moves on.

# Three priorities.
kind: PriorityClass
metadata: {name: batch}
value: 10
---
kind: PriorityClass
metadata: {name: service}
value: 1000
---
kind: PriorityClass
metadata: {name: urgent}
value: 5000
---
# Two ordinary nodes in two zones, and one with GPUs that only takes pods which tolerate its taint.
kind: Node
metadata:
  name: east-1
  labels: {topology.kubernetes.io/zone: east, disk: ssd}
status:
  allocatable: {cpu: 8, memory: 32Gi}
---
kind: Node
metadata:
  name: west-1
  labels: {topology.kubernetes.io/zone: west}
status:
  allocatable: {cpu: 8, memory: 32Gi}
---
kind: Node
metadata:
  name: gpu-1
  labels: {topology.kubernetes.io/zone: west}
spec:
  taints: [{key: gpu, effect: NoSchedule}]
status:
  allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 4}
---
# 09:00. The shop starts. Its database needs the SSD, and its two web pods keep to different zones.
- type: ADDED
  time: 2026-01-05T09:00:00Z
  object:
    kind: Pod
    metadata: {name: db, labels: {app: db}}
    spec:
      priorityClassName: service
      nodeSelector: {disk: ssd}
      resources: {requests: {cpu: 4, memory: 16Gi}}
- type: ADDED
  time: 2026-01-05T09:00:00Z
  object:
    kind: Pod
    metadata: {name: web-0, labels: {app: web}}
    spec: &web
      priorityClassName: service
      resources: {requests: {cpu: 2, memory: 2Gi}}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector: {matchLabels: {app: web}}
              topologyKey: topology.kubernetes.io/zone
- type: ADDED
  time: 2026-01-05T09:00:00Z
  object:
    kind: Pod
    metadata: {name: web-1, labels: {app: web}}
    spec: *web
---
# 09:05. Two batch jobs share the GPUs. `render` can start again at any time. `train` would lose
# hours of work, so it is non-preemptible. As the newer of the two, it would otherwise go first.
- type: ADDED
  time: 2026-01-05T09:05:00Z
  object:
    kind: Pod
    metadata: {name: render, labels: {app: render}}
    spec: &gpu-job
      priorityClassName: batch
      tolerations: [{key: gpu, operator: Exists}]
      resources: {requests: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 2}}
- type: ADDED
  time: 2026-01-05T09:05:00Z
  object:
    kind: Pod
    metadata:
      name: train
      labels: {app: train}
      annotations: {moorage/preemption-policy: NonPreemptible}
    spec: *gpu-job
---
# 09:10. An urgent pod needs two GPUs, and none is free. It preempts `render`; `train` survives.
type: ADDED
time: 2026-01-05T09:10:00Z
object:
  kind: Pod
  metadata: {name: fraud-check, labels: {app: fraud-check}}
  spec:
    priorityClassName: urgent
    tolerations: [{key: gpu, operator: Exists}]
    resources: {requests: {cpu: 4, memory: 8Gi, nvidia.com/gpu: 2}}
---
# 09:15. Two reports want more than any node has left. They wait, and Moorage says why.
- type: ADDED
  time: 2026-01-05T09:15:00Z
  object:
    kind: Pod
    metadata: {name: daily-report, labels: {app: report}}
    spec:
      priorityClassName: batch
      resources: {requests: {cpu: 7, memory: 8Gi}}
- type: ADDED
  time: 2026-01-05T09:15:00Z
  object:
    kind: Pod
    metadata: {name: yearly-report, labels: {app: report}}
    spec:
      priorityClassName: batch
      resources: {requests: {cpu: 2, memory: 48Gi}}
---
# 09:20. A node joins, and the daily report takes it at once. The yearly one still waits.
type: ADDED
time: 2026-01-05T09:20:00Z
object:
  kind: Node
  metadata:
    name: east-2
    labels: {topology.kubernetes.io/zone: east}
  status:
    allocatable: {cpu: 8, memory: 32Gi}
