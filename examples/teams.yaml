# Three teams use four GPUs for a morning. Run it with
#
#   moorage run examples/teams.yaml --config examples/devices-config.yaml --db teams.db

kind: Node
metadata: {name: gpu-1}
status: {allocatable: {cpu: 64, memory: 512Gi, nvidia.com/gpu: 4}}
---
kind: Queue
metadata: {name: production}
spec: {guarantee: {nvidia.com/gpu: 3}}
---
kind: Queue
metadata: {name: research}
---
# 09:00. Three pods start, one of them on half a GPU, and tune has to wait.
type: ADDED
time: 2026-01-05T09:00:00Z
object:
  kind: Pod
  metadata: {name: serve, labels: {team: search, moorage/queue: production}}
  spec: {resources: {requests: {nvidia.com/gpu: 1}}}
---
type: ADDED
time: 2026-01-05T09:00:00Z
object:
  kind: Pod
  metadata: {name: notebook, labels: {team: speech, moorage/queue: research}}
  spec: {resources: {requests: {nvidia.com/gpu: 500m}}}
---
type: ADDED
time: 2026-01-05T09:00:00Z
object:
  kind: Pod
  metadata: {name: train, labels: {team: vision, moorage/queue: research}}
  spec: {resources: {requests: {nvidia.com/gpu: 2}}}
---
type: ADDED
time: 2026-01-05T09:00:00Z
object:
  kind: Pod
  metadata: {name: tune, labels: {team: speech, moorage/queue: research}}
  spec: {resources: {requests: {nvidia.com/gpu: 2}}}
---
# 10:00. train ends, so tune is bound. It fails to start, and is bound again.
type: MODIFIED
time: 2026-01-05T10:00:00Z
object: {kind: Pod, metadata: {name: train}, status: {phase: Succeeded}}
---
type: BIND_FAILED
time: 2026-01-05T10:15:00Z
reason: the image could not be pulled
object: {kind: Pod, metadata: {name: tune}, spec: {nodeName: gpu-1}}
---
# 10:30. This one waits for the rest of the morning.
type: ADDED
time: 2026-01-05T10:30:00Z
object:
  kind: Pod
  metadata: {name: sweep, labels: {team: vision, moorage/queue: research}}
  spec: {resources: {requests: {nvidia.com/gpu: 4}}}
---
# 11:00. Production takes back what it is guaranteed.
type: ADDED
time: 2026-01-05T11:00:00Z
object:
  kind: Pod
  metadata: {name: rank, labels: {team: search, moorage/queue: production}}
  spec: {resources: {requests: {nvidia.com/gpu: 2}}}
---
type: BOOKMARK
time: 2026-01-05T12:00:00Z
