# Holds and backfill. `until: null` means that the decision has none.
shapes:
- &cpu1 {resources: {requests: {cpu: "1"}}}
- &cpu2 {resources: {requests: {cpu: "2"}}}
- &cpu3 {resources: {requests: {cpu: "3"}}}
- &cpu4 {resources: {requests: {cpu: "4"}}}
- &cpu5 {resources: {requests: {cpu: "5"}}}
- &gpu1 {resources: {requests: {nvidia.com/gpu: "1"}}}
- &gpu2 {resources: {requests: {nvidia.com/gpu: "2"}}}
- &gpu4 {resources: {requests: {nvidia.com/gpu: "4"}}}
- &has-cpu2 {allocatable: {cpu: "2"}}
- &has-cpu4 {allocatable: {cpu: "4"}}
- &has-cpu8 {allocatable: {cpu: "8"}}
- &has-gpu2 {allocatable: {nvidia.com/gpu: "2"}}
- &has-gpu8 {allocatable: {nvidia.com/gpu: "8"}}
- &in-a {moorage/queue: a}
- &in-b {moorage/queue: b}
- &of-g {scheduling.x-k8s.io/pod-group: g}
- &only-n1 {kubernetes.io/hostname: n1}
- &only-n2 {kubernetes.io/hostname: n2}

scenarios:
- name: Without holds, small pods keep passing a large one
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu1, nodeName: n1, activeDeadlineSeconds: 7200}}
    - {kind: Pod, metadata: {name: big}, spec: *cpu4}
    expect: [{type: unschedulable, pod: default/big}]
  - events: [{type: BOOKMARK, time: "2026-01-05T11:00:00Z"}, {kind: Pod, metadata: {name: small}, spec: *cpu1}]
    expect: [{type: bind, pod: default/small, node: n1}]

- name: A pod that has waited long enough holds the room that ends soonest, and starts by then
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu4}
    - {kind: Pod, metadata: {name: long}, spec: {<<: *cpu3, nodeName: n1, activeDeadlineSeconds: 7200}}
    - {kind: Pod, metadata: {name: short}, spec: {<<: *cpu3, nodeName: n2, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: big}, spec: *cpu4}
    expect: [{type: unschedulable, pod: default/big}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:09:59Z"}], expect: []}
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/big, node: n2, until: "2026-01-05T11:00:00Z"}]
  - events: [{kind: Pod, metadata: {name: small1}, spec: *cpu1}, {kind: Pod, metadata: {name: small2}, spec: *cpu1}]
    expect: [{type: bind, pod: default/small1, node: n1}, {type: unschedulable, pod: default/small2}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T11:00:00Z"}
    - {type: DELETED, object: {kind: Pod, metadata: {name: small2}}}
    - {type: DELETED, object: {kind: Pod, metadata: {name: short}}}
    expect: [{type: bind, pod: default/big, node: n2}]

- name: A pod is backfilled only if it would end by the hold's time
  source: https://github.com/volcano-sh/volcano/issues/2384
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Pod, metadata: {name: old, annotations: {moorage/run-time: 1h}}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: big}, spec: *cpu4}
    expect: [{type: unschedulable, pod: default/big}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:10:00Z"}
    - {kind: Pod, metadata: {name: endless}, spec: *cpu1}
    - {kind: Pod, metadata: {name: late}, spec: {<<: *cpu1, activeDeadlineSeconds: 3001}}
    - {kind: Pod, metadata: {name: exact}, spec: {<<: *cpu1, activeDeadlineSeconds: 3000}}
    - {kind: Pod, metadata: {name: brief, annotations: {moorage/run-time: 5m}}, spec: *cpu1}
    expect:
    - {type: hold, pod: default/big, node: n1, until: "2026-01-05T11:00:00Z"}
    - {type: bind, pod: default/exact}
    - {type: bind, pod: default/brief}
    - {type: unschedulable, pod: default/endless}
    - {type: unschedulable, pod: default/late}

- name: Room that the holder will not need is lent to anyone
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-gpu8}
    - {kind: Pod, metadata: {name: first}, spec: {<<: *gpu4, nodeName: n1, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: second}, spec: {<<: *gpu2, nodeName: n1, activeDeadlineSeconds: 10800}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 5}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g4, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g5, labels: *of-g}, spec: *gpu1}
    expect:
    - {type: unschedulable, pod: default/g1}
    - {type: unschedulable, pod: default/g2}
    - {type: unschedulable, pod: default/g3}
    - {type: unschedulable, pod: default/g4}
    - {type: unschedulable, pod: default/g5}
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:10:00Z"}
    - {kind: Pod, metadata: {name: endless1}, spec: *gpu1}
    - {kind: Pod, metadata: {name: endless2}, spec: *gpu1}
    expect:
    - {type: hold, pod: default/g1, node: n1, until: "2026-01-05T11:00:00Z"}
    - {type: hold, pod: default/g2, node: n1, until: "2026-01-05T11:00:00Z"}
    - {type: hold, pod: default/g3, node: n1, until: "2026-01-05T11:00:00Z"}
    - {type: hold, pod: default/g4, node: n1, until: "2026-01-05T11:00:00Z"}
    - {type: hold, pod: default/g5, node: n1, until: "2026-01-05T11:00:00Z"}
    - {type: bind, pod: default/endless1}
    - {type: unschedulable, pod: default/endless2}

- name: A gang gathers nodes from a stream of small pods, and delays nothing on other nodes
  source: https://github.com/kubernetes-sigs/kueue/issues/8309
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n3}, status: *has-cpu2}
    - {kind: Pod, metadata: {name: s1}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: s2}, spec: {<<: *gpu1, nodeName: n2}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu2}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu2}
    expect: [{type: unschedulable, pod: default/g1}, {type: unschedulable, pod: default/g2}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:10:00Z"}
    - {kind: Pod, metadata: {name: s3}, spec: {<<: *gpu1, activeDeadlineSeconds: 60}}
    - {kind: Pod, metadata: {name: web}, spec: *cpu1}
    expect:
    - {type: hold, pod: default/g1, node: n1, until: null}
    - {type: hold, pod: default/g2, node: n2, until: null}
    - {type: bind, pod: default/web, node: n3}
    - {type: unschedulable, pod: default/s3}
  - {events: [{type: DELETED, object: {kind: Pod, metadata: {name: s1}}}], expect: []}
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: s2}}}]
    expect: [{type: bind, pod: default/g1, node: n1}, {type: bind, pod: default/g2, node: n2}]

- name: A job that no ending would let in takes no hold, and leaves it to the next
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Pod, metadata: {name: service}, spec: {<<: *cpu1, nodeName: n1, restartPolicy: Always}}
    - {kind: Pod, metadata: {name: batch}, spec: {<<: *cpu2, nodeName: n1, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: huge}, spec: *cpu5}
    - {kind: Pod, metadata: {name: whole}, spec: *cpu4}
    - {kind: Pod, metadata: {name: big}, spec: *cpu3}
    expect:
    - {type: unschedulable, pod: default/huge}
    - {type: unschedulable, pod: default/whole}
    - {type: unschedulable, pod: default/big}
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/big, node: n1, until: "2026-01-05T11:00:00Z"}]

- name: A hold is given up when patience runs out, and taken again after another wait
  config: {holds: {after: 10m, patience: 20m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu1, nodeName: n1, activeDeadlineSeconds: 1800}}
    - {kind: Pod, metadata: {name: big}, spec: *cpu2}
    expect: [{type: unschedulable, pod: default/big}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}, {kind: Pod, metadata: {name: small}, spec: *cpu1}]
    expect:
    - {type: hold, pod: default/big, node: n1, until: "2026-01-05T10:30:00Z"}
    - {type: unschedulable, pod: default/small}
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:49:59Z"}], expect: []}
  - events: [{type: BOOKMARK, time: "2026-01-05T10:50:00Z"}]
    expect: [{type: unschedulable, pod: default/big}, {type: bind, pod: default/small, node: n1}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:59:59Z"}
    - {type: DELETED, object: {kind: Pod, metadata: {name: small}}}
    expect: []
  - events: [{type: BOOKMARK, time: "2026-01-05T11:00:00Z"}]
    expect: [{type: hold, pod: default/big, node: n1, until: "2026-01-05T11:00:00Z"}]

- name: A higher priority passes a hold, which is given up if that leaves it no room
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, priority: 9, nodeName: n1, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: big}, spec: *cpu4}
    expect: [{type: unschedulable, pod: default/big}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/big, node: n1, until: "2026-01-05T11:00:00Z"}]
  - events: [{kind: Pod, metadata: {name: brief}, spec: {<<: *cpu1, priority: 5, activeDeadlineSeconds: 60}}]
    expect: [{type: bind, pod: default/brief, node: n1}]
  - events: [{kind: Pod, metadata: {name: endless}, spec: {<<: *cpu1, priority: 5}}]
    expect: [{type: bind, pod: default/endless, node: n1}, {type: unschedulable, pod: default/big}]

- name: The holder binds elsewhere as soon as it can, and frees what it held
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu1, nodeName: n1, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: big}, spec: *cpu2}
    expect: [{type: unschedulable, pod: default/big}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:10:00Z"}
    - {kind: Pod, metadata: {name: small}, spec: {<<: *cpu1, nodeSelector: *only-n1}}
    expect:
    - {type: hold, pod: default/big, node: n1, until: "2026-01-05T11:00:00Z"}
    - {type: unschedulable, pod: default/small}
  - events: [{kind: Node, metadata: {name: n2}, status: *has-cpu2}]
    expect: [{type: bind, pod: default/big, node: n2}, {type: bind, pod: default/small, node: n1}]

- name: Each leaf has one hold, and a later hold leaves the earlier one its room
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu4}
    - {kind: Node, metadata: {name: n3}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: old1}, spec: {<<: *cpu1, nodeName: n1, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: old2}, spec: {<<: *cpu1, nodeName: n2, activeDeadlineSeconds: 7200}}
    - {kind: Pod, metadata: {name: old3}, spec: {<<: *cpu1, nodeName: n3, activeDeadlineSeconds: 10800}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu4}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *cpu4}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu4}
    expect:
    - {type: unschedulable, pod: default/a1}
    - {type: unschedulable, pod: default/a2}
    - {type: unschedulable, pod: default/b1}
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect:
    - {type: hold, pod: default/a1, node: n1, until: "2026-01-05T11:00:00Z"}
    - {type: hold, pod: default/b1, node: n2, until: "2026-01-05T12:00:00Z"}

- name: A hold keeps room under the holder's limit, on every node
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu8}
    - {kind: Queue, metadata: {name: a}, spec: {limit: {cpu: "4"}}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: old, labels: *in-a}, spec: {<<: *cpu2, nodeName: n2, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: big, labels: *in-a}, spec: {<<: *cpu4, nodeSelector: *only-n1}}
    expect: [{type: unschedulable, pod: default/big}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/big, node: n1, until: "2026-01-05T11:00:00Z"}]
  - events:
    - {kind: Pod, metadata: {name: small, labels: *in-a}, spec: {<<: *cpu1, nodeSelector: *only-n2}}
    - {kind: Pod, metadata: {name: other, labels: *in-b}, spec: {<<: *cpu1, nodeSelector: *only-n2}}
    expect: [{type: bind, pod: default/other, node: n2}, {type: unschedulable, pod: default/small}]
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: old}}}]
    expect: [{type: bind, pod: default/big, node: n1}]

- name: A pod takes no hold during its back-off, so its failing binds block nobody
  source: https://github.com/kai-scheduler/KAI-Scheduler/issues/2075
  config: {holds: {after: 1s}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-gpu2}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *gpu1, nodeName: n2, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: broken}, spec: *gpu2}
    expect: [{type: bind, pod: default/broken, node: n1}]
  - events: [{type: BIND_FAILED, object: {kind: Pod, metadata: {name: broken}, spec: {nodeName: n1}}}]
    expect: [{type: unschedulable, pod: default/broken}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:00:01Z"}], expect: [{type: bind, pod: default/broken, node: n1}]}
  - events: [{type: BIND_FAILED, object: {kind: Pod, metadata: {name: broken}, spec: {nodeName: n1}}}]
    expect: [{type: unschedulable, pod: default/broken}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:02Z"}
    - {kind: Pod, metadata: {name: sound}, spec: {<<: *gpu2, activeDeadlineSeconds: 60}}
    expect: [{type: bind, pod: default/sound, node: n1}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:00:03Z"}]
    expect: [{type: hold, pod: default/broken, node: n1, until: "2026-01-05T10:01:02Z"}]

- name: Pods of its queue that bind after its hold do not keep a holder borrowing, and they pay when it starts
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu2}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "2"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {cpu: "2"}}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu1, nodeName: n2, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: {<<: *cpu1, nodeName: n2, activeDeadlineSeconds: 5400}}
    - {kind: Pod, metadata: {name: big, labels: *in-a}, spec: {<<: *cpu2, nodeSelector: *only-n2}}
    expect: [{type: unschedulable, pod: default/big}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/big, node: n2, until: "2026-01-05T11:30:00Z"}]
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: a1}}}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *cpu1}
    - {kind: Pod, metadata: {name: a3, labels: *in-a}, spec: *cpu1}
    expect: [{type: bind, pod: default/a2, node: n1}, {type: bind, pod: default/a3, node: n1}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T11:00:00Z"}
    - {type: DELETED, object: {kind: Pod, metadata: {name: b1}}}
    - {kind: Pod, metadata: {name: b3, labels: *in-b}, spec: *cpu1}
    expect: [{type: unschedulable, pod: default/b3}]
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: b2}}}]
    expect: [{type: bind, pod: default/big, node: n2}, {type: preempt, pod: default/b3, node: n1, victims: [default/a3]}]

- name: A replacement does not hold the room of its own gang
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu2}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu1, nodeName: n2}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *cpu2}
    expect: [{type: unschedulable, pod: default/g2}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/g2, node: n2, until: null}]
  - {events: [{type: DELETED, object: {kind: Pod, metadata: {name: g1}}}], expect: [{type: unschedulable, pod: default/g2}]}
