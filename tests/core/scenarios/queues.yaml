# Queues: entitlement, order, reclaim, limits and history.
shapes:
- &cpu1 {resources: {requests: {cpu: "1"}}}
- &cpu1-mem4 {resources: {requests: {cpu: "1", memory: 4Gi}}}
- &cpu2 {resources: {requests: {cpu: "2"}}}
- &cpu3 {resources: {requests: {cpu: "3"}}}
- &cpu3-gpu4 {resources: {requests: {cpu: "3", nvidia.com/gpu: "4"}}}
- &cpu3-mem1 {resources: {requests: {cpu: "3", memory: 1Gi}}}
- &cpu4 {resources: {requests: {cpu: "4"}}}
- &cpu4-mem3 {resources: {requests: {cpu: "4", memory: 3Gi}}}
- &cpu6-mem24 {resources: {requests: {cpu: "6", memory: 24Gi}}}
- &cpu8-gpu1 {resources: {requests: {cpu: "8", nvidia.com/gpu: "1"}}}
- &cpu9 {resources: {requests: {cpu: "9"}}}
- &cpu21-mem7 {resources: {requests: {cpu: "21", memory: 7Gi}}}
- &cpu24 {resources: {requests: {cpu: "24"}}}
- &cpu50m {resources: {requests: {cpu: 50m}}}
- &cpu250m {resources: {requests: {cpu: 250m}}}
- &cpu1999 {resources: {requests: {cpu: "1999"}}}
- &gpu1 {resources: {requests: {nvidia.com/gpu: "1"}}}
- &gpu3 {resources: {requests: {nvidia.com/gpu: "3"}}}
- &gpu4 {resources: {requests: {nvidia.com/gpu: "4"}}}
- &gpu5 {resources: {requests: {nvidia.com/gpu: "5"}}}
- &gpu8 {resources: {requests: {nvidia.com/gpu: "8"}}}
- &gpu16 {resources: {requests: {nvidia.com/gpu: "16"}}}
- &gpu100 {resources: {requests: {nvidia.com/gpu: "100"}}}
- &has-cpu1 {allocatable: {cpu: "1"}}
- &has-cpu2 {allocatable: {cpu: "2"}}
- &has-cpu3 {allocatable: {cpu: "3"}}
- &has-cpu4 {allocatable: {cpu: "4"}}
- &has-cpu4-gpu4 {allocatable: {cpu: "4", nvidia.com/gpu: "4"}}
- &has-cpu6-mem6-gpu6 {allocatable: {cpu: "6", memory: 6Gi, nvidia.com/gpu: "6"}}
- &has-cpu8 {allocatable: {cpu: "8"}}
- &has-cpu8-gpu8 {allocatable: {cpu: "8", nvidia.com/gpu: "8"}}
- &has-cpu8-mem8-gpu8 {allocatable: {cpu: "8", memory: 8Gi, nvidia.com/gpu: "8"}}
- &has-cpu9-mem18 {allocatable: {cpu: "9", memory: 18Gi}}
- &has-cpu10 {allocatable: {cpu: "10"}}
- &has-cpu11 {allocatable: {cpu: "11"}}
- &has-cpu12 {allocatable: {cpu: "12"}}
- &has-cpu12-gpu12 {allocatable: {cpu: "12", nvidia.com/gpu: "12"}}
- &has-cpu32-gpu4 {allocatable: {cpu: "32", nvidia.com/gpu: "4"}}
- &has-cpu300m {allocatable: {cpu: 300m}}
- &has-cpu2000 {allocatable: {cpu: "2000"}}
- &has-gpu2 {allocatable: {nvidia.com/gpu: "2"}}
- &has-gpu8 {allocatable: {nvidia.com/gpu: "8"}}
- &has-gpu50 {allocatable: {nvidia.com/gpu: "50"}}
- &in-a {moorage/queue: a}
- &in-b {moorage/queue: b}
- &in-c {moorage/queue: c}
- &in-d {moorage/queue: d}
- &in-e {moorage/queue: e}
- &in-e1 {moorage/queue: e1}
- &in-e2 {moorage/queue: e2}
- &in-nets {moorage/queue: nets}
- &in-sims {moorage/queue: sims}
- &in-solo {moorage/queue: solo}
- &in-unknown {moorage/queue: unknown}
- &in-w1 {moorage/queue: w1}
- &in-w2 {moorage/queue: w2}
- &mem4-gpu3 {resources: {requests: {memory: 4Gi, nvidia.com/gpu: "3"}}}
- &only-n2 {kubernetes.io/hostname: n2}
- &protected {moorage/preemption-policy: NonPreemptible}

scenarios:
- name: Guarantees are filled first, and the rest goes by weight
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu50}
    - {kind: Node, metadata: {name: n2}, status: *has-gpu50}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {nvidia.com/gpu: "40"}}}
    - {kind: Queue, metadata: {name: b}, spec: {weight: 2, guarantee: {nvidia.com/gpu: "10"}, limit: {nvidia.com/gpu: "35"}}}
    - {kind: Queue, metadata: {name: c}, spec: {guarantee: {nvidia.com/gpu: "20"}}}
    - {kind: Queue, metadata: {name: d}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *gpu100}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *gpu100}
    - {kind: Pod, metadata: {name: c1, labels: *in-c}, spec: *gpu5}
    - {kind: Pod, metadata: {name: d1, labels: *in-d}, spec: *gpu100}
    expect:
    - {type: bind, pod: default/c1}
    - {type: unschedulable, pod: default/a1}
    - {type: unschedulable, pod: default/b1}
    - {type: unschedulable, pod: default/d1}
    queues:
      a: {entitlement: {nvidia.com/gpu: 51}}
      b: {entitlement: {nvidia.com/gpu: 32}}
      c: {entitlement: {nvidia.com/gpu: 5}}
      d: {entitlement: {nvidia.com/gpu: 11}}

- name: What a queue leaves idle goes to its siblings before its cousins
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu12}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu12}
    - {kind: Queue, metadata: {name: east}}
    - {kind: Queue, metadata: {name: west}}
    - {kind: Queue, metadata: {name: e1}, spec: {parent: east}}
    - {kind: Queue, metadata: {name: e2}, spec: {parent: east, weight: 3}}
    - {kind: Queue, metadata: {name: w1}, spec: {parent: west}}
    - {kind: Queue, metadata: {name: w2}, spec: {parent: west}}
    - {kind: Pod, metadata: {name: p1, labels: *in-e1}, spec: *cpu24}
    - {kind: Pod, metadata: {name: p2, labels: *in-e2}, spec: *cpu24}
    - {kind: Pod, metadata: {name: p3, labels: *in-w1}, spec: *cpu24}
    - {kind: Pod, metadata: {name: p4, labels: *in-w2}, spec: *cpu2}
    expect:
    - {type: bind, pod: default/p4}
    - {type: unschedulable, pod: default/p1}
    - {type: unschedulable, pod: default/p2}
    - {type: unschedulable, pod: default/p3}
    queues:
      e1: {entitlement: {cpu: 3000}}
      e2: {entitlement: {cpu: 9000}}
      w1: {entitlement: {cpu: 10000}}
      w2: {entitlement: {cpu: 2000}}
      west: {parent: null, waiting: 1, demand: {cpu: 26000}, entitlement: {cpu: 12000}, usage: {cpu: 2000}}

- name: A queue with no guarantee shares what the guaranteed one leaves
  source: https://github.com/volcano-sh/volcano/issues/3155
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu10}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "8"}}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu1}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *cpu1}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu3}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *cpu3}
    - {kind: Pod, metadata: {name: a3, labels: *in-a}, spec: *cpu3}
    - {kind: Pod, metadata: {name: a4, labels: *in-a}, spec: *cpu1}
    expect:
    - {type: bind, pod: default/b1}
    - {type: bind, pod: default/a1}
    - {type: bind, pod: default/a2}
    - {type: bind, pod: default/a3}
    - {type: unschedulable, pod: default/b2}
    - {type: unschedulable, pod: default/a4}
    queues: {a: {entitlement: {cpu: 9000}}, b: {entitlement: {cpu: 1000}}}

# Each `-rest` pod stands for a backlog.
- name: Dominant resource fairness gives three memory-heavy pods and two cpu-heavy ones
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu9-mem18}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu1-mem4}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *cpu1-mem4}
    - {kind: Pod, metadata: {name: a3, labels: *in-a}, spec: *cpu1-mem4}
    - {kind: Pod, metadata: {name: a4, labels: *in-a}, spec: *cpu1-mem4}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu3-mem1}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *cpu3-mem1}
    - {kind: Pod, metadata: {name: b3, labels: *in-b}, spec: *cpu3-mem1}
    - {kind: Pod, metadata: {name: a-rest, labels: *in-a}, spec: *cpu6-mem24}
    - {kind: Pod, metadata: {name: b-rest, labels: *in-b}, spec: *cpu21-mem7}
    expect:
    - {type: bind, pod: default/a1}
    - {type: bind, pod: default/b1}
    - {type: bind, pod: default/a2}
    - {type: bind, pod: default/b2}
    - {type: bind, pod: default/a3}
    - {type: unschedulable, pod: default/a4}
    - {type: unschedulable, pod: default/b3}
    - {type: unschedulable, pod: default/a-rest}
    - {type: unschedulable, pod: default/b-rest}
    queues: {a: {entitlement: {cpu: 4500, memory: 9663676416}, usage: {cpu: 3000}}, b: {usage: {cpu: 6000}}}

- name: In a hierarchy, a GPU returns to the queue that freed it although its sibling uses every cpu
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4-gpu4}
    - {kind: Queue, metadata: {name: solo}}
    - {kind: Queue, metadata: {name: lab}}
    - {kind: Queue, metadata: {name: sims}, spec: {parent: lab}}
    - {kind: Queue, metadata: {name: nets}, spec: {parent: lab}}
    - {kind: Pod, metadata: {name: sim, labels: *in-sims}, spec: {<<: *cpu4, nodeName: n1}}
    - {kind: Pod, metadata: {name: solo1, labels: *in-solo}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: solo2, labels: *in-solo}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: net1, labels: *in-nets}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: net2, labels: *in-nets}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: solo3, labels: *in-solo}, spec: *gpu1}
    - {kind: Pod, metadata: {name: net3, labels: *in-nets}, spec: *gpu1}
    expect: [{type: unschedulable, pod: default/solo3}, {type: unschedulable, pod: default/net3}]
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: net1}}}]
    expect: [{type: bind, pod: default/net3, node: n1, queue: nets}]

- name: In a hierarchy, a saturated resource does not hold back a sibling that wants another
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu12-gpu12}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Queue, metadata: {name: lab}}
    - {kind: Queue, metadata: {name: c}, spec: {parent: lab}}
    - {kind: Queue, metadata: {name: d}, spec: {parent: lab}}
    - {kind: Queue, metadata: {name: e}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu4}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *cpu4}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu4}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *cpu4}
    - {kind: Pod, metadata: {name: c1, labels: *in-c}, spec: *cpu4}
    - {kind: Pod, metadata: {name: c2, labels: *in-c}, spec: *cpu4}
    - {kind: Pod, metadata: {name: e1, labels: *in-e}, spec: *gpu3}
    - {kind: Pod, metadata: {name: e2, labels: *in-e}, spec: *gpu3}
    - {kind: Pod, metadata: {name: e3, labels: *in-e}, spec: *gpu3}
    - {kind: Pod, metadata: {name: d1, labels: *in-d}, spec: *gpu3}
    - {kind: Pod, metadata: {name: d2, labels: *in-d}, spec: *gpu3}
    - {kind: Pod, metadata: {name: d3, labels: *in-d}, spec: *gpu3}
    expect:
    - {type: bind, pod: default/a1}
    - {type: bind, pod: default/b1}
    - {type: bind, pod: default/c1}
    - {type: bind, pod: default/e1}
    - {type: bind, pod: default/d1}
    - {type: bind, pod: default/e2}
    - {type: bind, pod: default/d2}
    - {type: unschedulable, pod: default/a2}
    - {type: unschedulable, pod: default/b2}
    - {type: unschedulable, pod: default/c2}
    - {type: unschedulable, pod: default/e3}
    - {type: unschedulable, pod: default/d3}

- name: Idle room is lent, and taken back by two evictions that end there
  source: https://github.com/volcano-sh/volcano/issues/3729
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu11}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "5"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {cpu: "5"}}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu2}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *cpu2}
    - {kind: Pod, metadata: {name: a3, labels: *in-a}, spec: *cpu2}
    - {kind: Pod, metadata: {name: a4, labels: *in-a}, spec: *cpu2}
    - {kind: Pod, metadata: {name: a5, labels: *in-a}, spec: *cpu2}
    expect:
    - {type: bind, pod: default/a1}
    - {type: bind, pod: default/a2}
    - {type: bind, pod: default/a3}
    - {type: bind, pod: default/a4}
    - {type: bind, pod: default/a5}
  - events:
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu2}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *cpu2}
    - {kind: Pod, metadata: {name: b3, labels: *in-b}, spec: *cpu2}
    - {kind: Pod, metadata: {name: b4, labels: *in-b}, spec: *cpu2}
    - {kind: Pod, metadata: {name: b5, labels: *in-b}, spec: *cpu2}
    expect:
    - {type: preempt, pod: default/b1, node: n1, victims: [default/a5], queue: b}
    - {type: preempt, pod: default/b2, node: n1, victims: [default/a4]}
    - {type: unschedulable, pod: default/b3}
    - {type: unschedulable, pod: default/b4}
    - {type: unschedulable, pod: default/b5}
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: a4}}}
    - {type: DELETED, object: {kind: Pod, metadata: {name: a5}}}
    - {kind: Pod, metadata: {name: a6, labels: *in-a}, spec: *cpu2}
    - {kind: Pod, metadata: {name: a7, labels: *in-a}, spec: *cpu2}
    expect:
    - {type: bind, pod: default/b1}
    - {type: bind, pod: default/b2}
    - {type: unschedulable, pod: default/a6}
    - {type: unschedulable, pod: default/a7}
    queues: {a: {usage: {cpu: 6000}}, b: {usage: {cpu: 4000}}}

- name: A victim's replacement does not take the reclaimed room, whatever its priority
  source: https://github.com/volcano-sh/volcano/issues/4947
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "3"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {cpu: "5"}}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *cpu4, priority: 100, nodeName: n1}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *cpu4}
    expect: [{type: preempt, pod: default/b2, node: n1, victims: [default/a1]}]
  - events: [{kind: Pod, metadata: {name: a2, labels: *in-a}, spec: {<<: *cpu4, priority: 100}}]
    expect: [{type: unschedulable, pod: default/a2}]
    queues: {a: {demand: {cpu: 4000}, usage: {cpu: 0}}}
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: a1}}}]
    expect: [{type: bind, pod: default/b2, node: n1}]

- name: A queued pod's reservation stands against another holder, even one that goes before it
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu1}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu1}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "1"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {cpu: "1"}}}
    - {kind: Queue, metadata: {name: c}}
    - {kind: Pod, metadata: {name: c1, labels: *in-c}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: c2, labels: *in-c}, spec: {<<: *cpu1, nodeName: n2}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *cpu1, nodeSelector: *only-n2}}
    expect: [{type: preempt, pod: default/a1, node: n2, victims: [default/c2]}]
  - events: [{kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu1, priority: 9}}]
    expect: [{type: preempt, pod: default/b1, node: n1, victims: [default/c1]}]
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: c2}}}]
    expect: [{type: bind, pod: default/a1, node: n2}]
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: c1}}}]
    expect: [{type: bind, pod: default/b1, node: n1}]

- name: Priority alone evicts nothing in another queue
  source: https://github.com/kubernetes-sigs/kueue/issues/3779
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu300m}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: 150m}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {cpu: 150m}}}
    - {kind: Queue, metadata: {name: c}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *cpu250m, priority: 10, nodeName: n1}}
    - {kind: Pod, metadata: {name: c1, labels: *in-c}, spec: {<<: *cpu50m, nodeName: n1}}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: {<<: *cpu50m, priority: 10}}
    expect: [{type: unschedulable, pod: default/a2}]

- name: A borrowing pod does not evict a covered one of its own queue, so four pods come to rest
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu3}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu1}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: b-high, labels: *in-b}, spec: {<<: *cpu3, priority: 1, nodeName: n1}}
    - {kind: Pod, metadata: {name: a-high, labels: *in-a}, spec: {<<: *cpu3, priority: 1}}
    - {kind: Pod, metadata: {name: a-low, labels: *in-a}, spec: *cpu2}
    - {kind: Pod, metadata: {name: b-low, labels: *in-b}, spec: *cpu2}
    expect:
    - {type: preempt, pod: default/a-low, node: n1, victims: [default/b-high]}
    - {type: unschedulable, pod: default/a-high}
    - {type: unschedulable, pod: default/b-low}
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: b-high}}}
    - {kind: Pod, metadata: {name: b-again, labels: *in-b}, spec: {<<: *cpu3, priority: 1}}
    expect: [{type: bind, pod: default/a-low, node: n1}, {type: unschedulable, pod: default/b-again}]

# Of any two of these pods one is covered and the other borrows, in a circle. With all three counted, all borrow.
- name: A queue's demand is remembered for five minutes after its victim has gone
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu6-mem6-gpu6}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Queue, metadata: {name: c}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *mem4-gpu3, nodeName: n1}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu4-mem3}
    expect: [{type: preempt, pod: default/a1, node: n1, victims: [default/b1]}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:02:00Z"}
    - {type: DELETED, object: {kind: Pod, metadata: {name: b1}}}
    expect: [{type: bind, pod: default/a1, node: n1}]
  - events: [{kind: Pod, metadata: {name: c1, labels: *in-c}, spec: *cpu3-gpu4}]
    expect: [{type: unschedulable, pod: default/c1}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:06:59Z"}], expect: []}
  - events: [{type: BOOKMARK, time: "2026-01-05T10:07:00Z"}]
    expect: [{type: preempt, pod: default/c1, node: n1, victims: [default/a1]}]

- name: The least excess over a large guarantee can be reclaimed
  source: https://github.com/kubernetes-sigs/kueue/pull/6617
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2000}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "1"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {cpu: "1999"}}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu1999, nodeName: n1}}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu1}
    expect: [{type: preempt, pod: default/a1, node: n1, victims: [default/b2]}]

- name: A weight of 0 is rejected, and two queues with half a slot each evict nobody
  source: https://github.com/kubernetes-sigs/kueue/pull/6925
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu1}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Queue, metadata: {name: a}, spec: {weight: 0}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu1, priority: 5}}
    invalid: 1
    expect: [{type: unschedulable, pod: default/b1}]

- name: A child takes its guarantee from its sibling while their parent is below its own
  source: https://github.com/apache/yunikorn-core/pull/944
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: lab}, spec: {guarantee: {cpu: "4"}}}
    - {kind: Queue, metadata: {name: a}, spec: {parent: lab, guarantee: {cpu: "2"}}}
    - {kind: Queue, metadata: {name: b}, spec: {parent: lab}}
    - {kind: Queue, metadata: {name: c}, spec: {guarantee: {cpu: "2"}}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: c1, labels: *in-c, annotations: *protected}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu2}
    expect: [{type: preempt, pod: default/a1, node: n1, victims: [default/b1]}]
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: b1}}}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *cpu2}
    expect: [{type: bind, pod: default/a1, node: n1}, {type: unschedulable, pod: default/b2}]

- name: An empty cordoned node adds nothing to the shares
  source: https://github.com/volcano-sh/volcano/issues/3444
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Node, metadata: {name: n2}, spec: {unschedulable: true}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu2}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *cpu2}
    expect:
    - {type: preempt, pod: default/b1, node: n1, victims: [default/a2]}
    - {type: unschedulable, pod: default/b2}
    queues: {a: {entitlement: {cpu: 2000}}, b: {entitlement: {cpu: 2000}}}

- name: A borrower that repels the reclaimer is its victim
  source: https://github.com/kai-scheduler/KAI-Scheduler/issues/2115
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu3}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "3"}}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: noisy, labels: {moorage/queue: b, app: noisy}}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: {<<: *cpu2, nodeName: n1}}
    - kind: Pod
      metadata: {name: a1, labels: *in-a}
      spec: {<<: *cpu1, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: noisy}}}]}}}
    - {kind: Pod, metadata: {name: a-rest, labels: *in-a}, spec: *cpu4}
    expect:
    - {type: preempt, pod: default/a1, node: n1, victims: [default/noisy]}
    - {type: unschedulable, pod: default/a-rest}
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: noisy}}}]
    expect: [{type: bind, pod: default/a1, node: n1}]

- name: The queue that is furthest over its entitlement pays, before a lower priority elsewhere
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu2}
    - {kind: Node, metadata: {name: n3}, status: *has-cpu2}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "2"}}}
    - {kind: Queue, metadata: {name: b}, spec: {weight: 3}}
    - {kind: Queue, metadata: {name: c}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: {<<: *cpu2, nodeName: n2}}
    - {kind: Pod, metadata: {name: c1, labels: *in-c}, spec: {<<: *cpu2, priority: 9, nodeName: n3}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu2}
    expect: [{type: preempt, pod: default/a1, node: n3, victims: [default/c1]}]
    queues: {a: {entitlement: {cpu: 2000}}, b: {entitlement: {cpu: 3000}}, c: {entitlement: {cpu: 1000}}}

- name: Only guaranteed resources are counted, so a limit on cpu does not cut a guarantee of GPUs
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu32-gpu4}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {nvidia.com/gpu: "3"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {nvidia.com/gpu: "1"}, limit: {cpu: "32"}}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu8-gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: {<<: *cpu8-gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: b3, labels: *in-b}, spec: {<<: *cpu8-gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: b4, labels: *in-b}, spec: {<<: *cpu8-gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu8-gpu1}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *cpu8-gpu1}
    - {kind: Pod, metadata: {name: a3, labels: *in-a}, spec: *cpu8-gpu1}
    - {kind: Pod, metadata: {name: a4, labels: *in-a}, spec: *cpu8-gpu1}
    expect:
    - {type: preempt, pod: default/a1, node: n1, victims: [default/b4]}
    - {type: preempt, pod: default/a2, node: n1, victims: [default/b3]}
    - {type: preempt, pod: default/a3, node: n1, victims: [default/b2]}
    - {type: unschedulable, pod: default/a4}

- name: A parent's limit stops a bind beside idle room, but not a pod that asks for none of it
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8-gpu8}
    - {kind: Queue, metadata: {name: lab}, spec: {limit: {nvidia.com/gpu: "2"}}}
    - {kind: Queue, metadata: {name: a}, spec: {parent: lab}}
    - {kind: Queue, metadata: {name: b}, spec: {parent: lab}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *gpu1}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *gpu1}
    - {kind: Pod, metadata: {name: a3, labels: *in-a}, spec: *gpu1}
    expect: [{type: bind, pod: default/a1}, {type: bind, pod: default/a2}, {type: unschedulable, pod: default/a3}]
  - events: [{kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu1}]
    expect: [{type: bind, pod: default/b1, node: n1}]
    queues: {lab: {limit: {nvidia.com/gpu: 2, cpu: null}, usage: {nvidia.com/gpu: 2}}}
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: a1}}}]
    expect: [{type: bind, pod: default/a3, node: n1}]

- name: At its limit a queue evicts its own lower priority on another node, and the room under the limit is reserved
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: a}, spec: {limit: {cpu: "2"}}}
    - {kind: Pod, metadata: {name: low, labels: *in-a}, spec: {<<: *cpu2, priority: 1, nodeName: n1}}
    - {kind: Pod, metadata: {name: high, labels: *in-a}, spec: {<<: *cpu2, priority: 9, nodeSelector: *only-n2}}
    expect: [{type: preempt, pod: default/high, node: n2, victims: [default/low]}]
  - events: [{kind: Pod, metadata: {name: peer, labels: *in-a}, spec: {<<: *cpu2, priority: 9}}]
    expect: [{type: unschedulable, pod: default/peer}]
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: low}}}]
    expect: [{type: bind, pod: default/high, node: n2}]

- name: Under a parent's limit a covered pod evicts its sibling's borrower, and no more than it needs
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu8}
    - {kind: Queue, metadata: {name: lab}, spec: {limit: {cpu: "4"}}}
    - {kind: Queue, metadata: {name: a}, spec: {parent: lab, guarantee: {cpu: "4"}}}
    - {kind: Queue, metadata: {name: b}, spec: {parent: lab}}
    - {kind: Pod, metadata: {name: wide, labels: *in-b}, spec: {<<: *cpu3, nodeName: n1}}
    - {kind: Pod, metadata: {name: slim, labels: *in-b}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *cpu2, nodeSelector: *only-n2}}
    - {kind: Pod, metadata: {name: a-rest, labels: *in-a}, spec: *cpu9}
    expect:
    - {type: preempt, pod: default/a1, node: n2, victims: [default/wide]}
    - {type: unschedulable, pod: default/a-rest}
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: wide}}}]
    expect: [{type: bind, pod: default/a1, node: n2}]

- name: Nothing is evicted when that would free quota but no node
  source: https://github.com/kubernetes-sigs/kueue/issues/5243
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu8}
    - {kind: Node, metadata: {name: n2}, status: *has-gpu8}
    - {kind: Queue, metadata: {name: a}, spec: {limit: {nvidia.com/gpu: "16"}}}
    - {kind: Pod, metadata: {name: high1, labels: *in-a}, spec: {<<: *gpu4, priority: 9, nodeName: n1}}
    - {kind: Pod, metadata: {name: low1, labels: *in-a}, spec: {<<: *gpu4, priority: 1, nodeName: n1}}
    - {kind: Pod, metadata: {name: high2, labels: *in-a}, spec: {<<: *gpu4, priority: 9, nodeName: n2}}
    - {kind: Pod, metadata: {name: low2, labels: *in-a}, spec: {<<: *gpu4, priority: 1, nodeName: n2}}
    - {kind: Pod, metadata: {name: wide, labels: *in-a}, spec: {<<: *gpu8, priority: 5}}
    expect: [{type: unschedulable, pod: default/wide}]
    queues: {a: {usage: {nvidia.com/gpu: 16}}}

- name: Non-preemptible pods bind only within the guarantee
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "2"}}}
    - {kind: Pod, metadata: {name: keeper1, labels: *in-a, annotations: *protected}, spec: *cpu2}
    - {kind: Pod, metadata: {name: keeper2, labels: *in-a, annotations: *protected}, spec: *cpu2}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu2}
    expect:
    - {type: bind, pod: default/keeper1}
    - {type: bind, pod: default/a1}
    - {type: unschedulable, pod: default/keeper2}
  - events: [{kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "4"}}}]
    expect: [{type: bind, pod: default/keeper2, node: n1}]

- name: A borrower is spared until its queue's minimum run time is over
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "2"}}}
    - {kind: Queue, metadata: {name: b}, spec: {minRuntime: 10m}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu2}
    expect: [{type: bind, pod: default/b1, node: n1}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:01:00Z"}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu2}
    expect: [{type: unschedulable, pod: default/a1}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:09:59Z"}], expect: []}
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: preempt, pod: default/a1, node: n1, victims: [default/b1]}]

- name: A Namespace's label gives its pods their queue, and keeps them out of the others
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8}
    - {kind: Queue, metadata: {name: lab}}
    - {kind: Queue, metadata: {name: a}, spec: {parent: lab}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Namespace, metadata: {name: lab, labels: {moorage/queue: lab}}}
    - {kind: Namespace, metadata: {name: web, labels: {moorage/queue: b}}}
    - {kind: Pod, metadata: {name: plain, namespace: web}, spec: *cpu1}
    - {kind: Pod, metadata: {name: below, namespace: lab, labels: *in-a}, spec: *cpu1}
    - {kind: Pod, metadata: {name: stray, namespace: lab, labels: *in-b}, spec: *cpu1}
    - {kind: Pod, metadata: {name: vague, namespace: lab}, spec: *cpu1}
    expect:
    - {type: bind, pod: web/plain, node: n1, queue: b}
    - {type: bind, pod: lab/below, node: n1, queue: a}
    - {type: unschedulable, pod: lab/stray}
    - {type: unschedulable, pod: lab/vague}
    queues: {b: {waiting: 0, demand: {cpu: 1000}}}

- name: Pods wait while their queue is unknown, cut off or in a circle, and bind as the tree is mended
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8}
    - {kind: Queue, metadata: {name: b}, spec: {parent: lab}}
    - {kind: Queue, metadata: {name: c}, spec: {parent: ring}}
    - {kind: Queue, metadata: {name: ring}, spec: {parent: c}}
    - {kind: Queue, metadata: {name: d}, spec: {parent: ring}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu1}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu1}
    - {kind: Pod, metadata: {name: d1, labels: *in-d}, spec: *cpu1}
    expect:
    - {type: unschedulable, pod: default/a1}
    - {type: unschedulable, pod: default/b1}
    - {type: unschedulable, pod: default/d1}
  - {events: [{kind: Queue, metadata: {name: a}}], expect: [{type: bind, pod: default/a1, node: n1}]}
  - {events: [{kind: Queue, metadata: {name: lab}}], expect: [{type: bind, pod: default/b1, node: n1}]}
  - {events: [{kind: Queue, metadata: {name: c}}], expect: [{type: bind, pod: default/d1, node: n1}]}

- name: A bound pod finds its queue when its Namespace comes, and cannot relabel itself into another
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "2"}}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: b1, namespace: web}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Namespace, metadata: {name: web, labels: {moorage/queue: b}}}
    expect: []
    queues: {b: {usage: {cpu: 2000}}}
  - events:
    - {kind: Pod, metadata: {name: b1, namespace: web, labels: *in-a}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu2}
    expect: [{type: preempt, pod: default/a1, node: n1, victims: [web/b1]}]

- name: Outside pods go first, shrink the capacity, and are never evicted by queued ones
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "4"}}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *cpu2, priority: 9}}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: {<<: *cpu2, priority: 9}}
    - {kind: Pod, metadata: {name: free}, spec: *cpu2}
    expect: [{type: bind, pod: default/free}, {type: bind, pod: default/a1}, {type: unschedulable, pod: default/a2}]
    queues: {a: {entitlement: {cpu: 2000}}}
  - events: [{kind: Pod, metadata: {name: urgent}, spec: {<<: *cpu4, priority: 10}}]
    expect: [{type: preempt, pod: default/urgent, node: n1, victims: [default/a1, default/free]}]

- name: A critical pod is outside, whatever queue it names
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: a}, spec: {limit: {cpu: "1"}}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu2}
    - {kind: Pod, metadata: {name: dns, labels: *in-a}, spec: {<<: *cpu2, priority: 2000000000}}
    - {kind: Pod, metadata: {name: agent, labels: *in-unknown}, spec: {<<: *cpu1, priority: 2000000000}}
    expect:
    - {type: bind, pod: default/dns}
    - {type: bind, pod: default/agent}
    - {type: unschedulable, pod: default/a1}
    queues: {a: {usage: {cpu: 0}}}

# u is 1 at 12:00, and 3/7 at 13:00.
- name: A queue that has had the whole pool gets a quarter of it against a newcomer, and more as that fades
  config: {sharing: {halfLife: 1h}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-gpu8}
    - {kind: Node, metadata: {name: n2}, status: *has-gpu8}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *gpu8, nodeName: n1}}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: {<<: *gpu8, nodeName: n2}}
    expect: []
  - events:
    - {type: BOOKMARK, time: "2026-01-05T12:00:00Z"}
    - {type: DELETED, object: {kind: Pod, metadata: {name: a1}}}
    - {type: DELETED, object: {kind: Pod, metadata: {name: a2}}}
    - {kind: Pod, metadata: {name: a-rest, labels: *in-a}, spec: *gpu16}
    - {kind: Pod, metadata: {name: b-rest, labels: *in-b}, spec: *gpu16}
    expect: [{type: unschedulable, pod: default/a-rest}, {type: unschedulable, pod: default/b-rest}]
    queues: {a: {entitlement: {nvidia.com/gpu: 4}}, b: {entitlement: {nvidia.com/gpu: 12}}}
  - events: [{type: BOOKMARK, time: "2026-01-05T12:04:59Z"}]
    expect: []
    queues: {a: {entitlement: {nvidia.com/gpu: 4}}, b: {entitlement: {nvidia.com/gpu: 12}}}
  - events: [{type: BOOKMARK, time: "2026-01-05T13:00:00Z"}]
    expect: []
    queues: {a: {entitlement: {nvidia.com/gpu: 5}}, b: {entitlement: {nvidia.com/gpu: 10}}}

- name: A small use is remembered under a long half-life, and decides who goes first
  source: https://github.com/kubernetes-sigs/kueue/issues/13596
  config: {sharing: {halfLife: 7d}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-gpu2}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: {<<: *gpu1, nodeName: n1}}
    expect: []
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:05:00Z"}
    - {type: DELETED, object: {kind: Pod, metadata: {name: a1}}}
    - {kind: Pod, metadata: {name: a2, labels: *in-a}, spec: *gpu1}
    - {kind: Pod, metadata: {name: a3, labels: *in-a}, spec: *gpu1}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *gpu1}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *gpu1}
    expect:
    - {type: bind, pod: default/b1}
    - {type: bind, pod: default/a2}
    - {type: unschedulable, pod: default/a3}
    - {type: unschedulable, pod: default/b2}

- name: KAI's queues are read in their own units
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8-mem8-gpu8}
    - {apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: lab}, spec: {resources: {gpu: {quota: -1, limit: -1}}}}
    - apiVersion: scheduling.run.ai/v2
      kind: Queue
      metadata: {name: a}
      spec: {parentQueue: lab, resources: {cpu: {quota: 500, limit: -1}, memory: {quota: 0, limit: 2000}, gpu: {quota: 1, limit: 2, overQuotaWeight: 2}}}
    - {kind: Pod, metadata: {name: a1, labels: {kai.scheduler/queue: a}}, spec: *gpu1}
    - {kind: Pod, metadata: {name: a2, labels: {kai.scheduler/queue: a}}, spec: *gpu1}
    - {kind: Pod, metadata: {name: a3, labels: {kai.scheduler/queue: a}}, spec: *gpu1}
    expect:
    - {type: bind, pod: default/a1, node: n1, queue: a}
    - {type: bind, pod: default/a2}
    - {type: unschedulable, pod: default/a3}
    queues:
      a: {parent: lab, guarantee: {cpu: 500, nvidia.com/gpu: 1}, limit: {cpu: null, memory: 2000000000, nvidia.com/gpu: 2}}
      lab: {guarantee: {nvidia.com/gpu: 1}}

- name: Volcano's deserved is our guarantee, and its guarantee is not
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: a}, spec: {deserved: {cpu: "2"}}}
    - apiVersion: scheduling.volcano.sh/v1beta1
      kind: Queue
      metadata: {name: b}
      spec: {guarantee: {resource: {cpu: "2"}}, capability: {cpu: "4"}}
    - {kind: Pod, metadata: {name: b1, annotations: {scheduling.volcano.sh/queue-name: b}}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: a1, annotations: {scheduling.volcano.sh/queue-name: a}}, spec: *cpu2}
    expect: [{type: preempt, pod: default/a1, node: n1, victims: [default/b1], queue: a}]
    queues: {b: {guarantee: {cpu: 0}, limit: {cpu: 4000}}}

- name: Kueue's pods reach a ClusterQueue through a LocalQueue, and borrow what the cohort has, up to the borrowing limit
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu8}
    - apiVersion: kueue.x-k8s.io/v1beta2
      kind: ClusterQueue
      metadata: {name: a}
      spec: {cohortName: lab, resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 1, borrowingLimit: 1}]}]}]}
    - {kind: Pod, metadata: {name: a1, labels: {kueue.x-k8s.io/queue-name: jobs}}, spec: *cpu1}
    - {kind: Pod, metadata: {name: a2, labels: {kueue.x-k8s.io/queue-name: jobs}}, spec: *cpu1}
    - {kind: Pod, metadata: {name: a3, labels: {kueue.x-k8s.io/queue-name: jobs}}, spec: *cpu1}
    expect:
    - {type: unschedulable, pod: default/a1}
    - {type: unschedulable, pod: default/a2}
    - {type: unschedulable, pod: default/a3}
  - events:
    - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: jobs}, spec: {clusterQueue: a}}
    expect: [{type: bind, pod: default/a1, node: n1, queue: a}]
  - events:
    - apiVersion: kueue.x-k8s.io/v1beta2
      kind: ClusterQueue
      metadata: {name: b}
      spec: {cohortName: lab, resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}]}]}
    expect: [{type: bind, pod: default/a2}]
    queues: {a: {parent: lab, guarantee: {cpu: 1000}, limit: {cpu: 2000}}, lab: {limit: {cpu: 5000}}}
  - events:
    - apiVersion: kueue.x-k8s.io/v1beta2
      kind: ClusterQueue
      metadata: {name: a}
      spec: {resourceGroups: [{coveredResources: [cpu], flavors: [{name: std, resources: [{name: cpu, nominalQuota: 4}]}, {name: spot, resources: [{name: cpu, nominalQuota: 4}]}]}]}
    invalid: 1
    expect: []

- name: In a pool with no queue, another scheduler's queue label changes nothing
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Pod, metadata: {name: first, labels: {kai.scheduler/queue: a}}, spec: *cpu1}
    - {kind: Pod, metadata: {name: second, labels: {kueue.x-k8s.io/queue-name: jobs}}, spec: *cpu1}
    - {kind: Pod, metadata: {name: third, labels: {kai.scheduler/queue: b}}, spec: *cpu1}
    expect:
    - {type: bind, pod: default/first}
    - {type: bind, pod: default/second}
    - {type: unschedulable, pod: default/third}
