# A job of two pods that have to start together: see docs/gangs.md. Run it with
#
#   moorage run examples/gang.yaml

# At 09:00 there is room for only one of them, so neither starts.
{type: BOOKMARK, time: "2026-01-05T09:00:00Z"}
---
kind: Node
metadata: {name: n1}
status: {allocatable: {cpu: "4"}}
---
kind: PodGroup
metadata: {name: train}
spec: {minMember: 2}
---
kind: Pod
metadata: {name: train-0, labels: {scheduling.x-k8s.io/pod-group: train}}
spec: {resources: {requests: {cpu: "4"}}}
---
kind: Pod
metadata: {name: train-1, labels: {scheduling.x-k8s.io/pod-group: train}}
spec: {resources: {requests: {cpu: "4"}}}
---
# At 09:05 a second node joins, and both do.
type: ADDED
time: "2026-01-05T09:05:00Z"
object:
  kind: Node
  metadata: {name: n2}
  status: {allocatable: {cpu: "4"}}
