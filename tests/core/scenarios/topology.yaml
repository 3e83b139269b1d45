# Topology and indivisible gangs.
shapes:
- &cpu1 {resources: {requests: {cpu: "1"}}}
- &cpu2 {resources: {requests: {cpu: "2"}}}
- &cpu4 {resources: {requests: {cpu: "4"}}}
- &cpu8 {resources: {requests: {cpu: "8"}}}
- &gpu1 {resources: {requests: {nvidia.com/gpu: "1"}}}
- &gpu2 {resources: {requests: {nvidia.com/gpu: "2"}}}
- &gpu3 {resources: {requests: {nvidia.com/gpu: "3"}}}
- &has-cpu4 {allocatable: {cpu: "4"}}
- &has-cpu20 {allocatable: {cpu: "20"}}
- &has-gpu1 {allocatable: {nvidia.com/gpu: "1"}}
- &has-gpu2 {allocatable: {nvidia.com/gpu: "2"}}
- &has-gpu3 {allocatable: {nvidia.com/gpu: "3"}}
- &has-gpu4 {allocatable: {nvidia.com/gpu: "4"}}
- &has-gpu8 {allocatable: {nvidia.com/gpu: "8"}}
- &in-b {moorage/queue: b}
- &of-g {scheduling.x-k8s.io/pod-group: g}
- &of-h {scheduling.x-k8s.io/pod-group: h}
- &only-n1 {kubernetes.io/hostname: n1}
- &only-n2 {kubernetes.io/hostname: n2}
- &protected {moorage/preemption-policy: NonPreemptible}
- &racked-pair {kueue.x-k8s.io/pod-group-total-count: "2", kueue.x-k8s.io/podset-required-topology: rack}

scenarios:
- name: A gang takes the tightest rack that it fits in
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {block: b1, rack: r1}}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n2, labels: {block: b1, rack: r2}}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n3, labels: {block: b1, rack: r3}}, status: *has-gpu3}
    - {kind: Node, metadata: {name: n4, labels: {block: b2, rack: r4}}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n5, labels: {block: b2, rack: r5}}, status: *has-gpu4}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 3, topology: {required: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *gpu1}
    expect:
    - {type: bind, pod: default/g1, node: n3}
    - {type: bind, pod: default/g2, node: n3}
    - {type: bind, pod: default/g3, node: n3}

- name: A gang waits for one rack that fits it, and nodes without the label are in none
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {rack: r1}}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n2, labels: {rack: r2}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n3}, status: *has-gpu8}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 3, topology: {required: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *gpu1}
    expect:
    - {type: unschedulable, pod: default/g1}
    - {type: unschedulable, pod: default/g2}
    - {type: unschedulable, pod: default/g3}
  - events: [{kind: Node, metadata: {name: n3, labels: {rack: r3}}, status: *has-gpu8}]
    expect:
    - {type: bind, pod: default/g1, node: n3}
    - {type: bind, pod: default/g2, node: n3}
    - {type: bind, pod: default/g3, node: n3}

- name: When no rack serves, a gang takes the tightest block and fills its roomiest rack first
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {block: b1, rack: r1}}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n2, labels: {block: b1, rack: r2}}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n3, labels: {block: b1, rack: r3}}, status: *has-gpu3}
    - {kind: Node, metadata: {name: n4, labels: {block: b2, rack: r4}}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n5, labels: {block: b2, rack: r5}}, status: *has-gpu4}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 5, topology: {required: block, preferred: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g4, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g5, labels: *of-g}, spec: *gpu1}
    expect:
    - {type: bind, pod: default/g1, node: n5}
    - {type: bind, pod: default/g2, node: n5}
    - {type: bind, pod: default/g3, node: n5}
    - {type: bind, pod: default/g4, node: n5}
    - {type: bind, pod: default/g5, node: n4}

- name: A preference alone widens to the whole cluster, where nodes without the label come last
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu8}
    - {kind: Node, metadata: {name: n2, labels: {rack: r1}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n3, labels: {rack: r2}}, status: *has-gpu2}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 4, topology: {preferred: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g4, labels: *of-g}, spec: *gpu1}
    expect:
    - {type: bind, pod: default/g1, node: n3}
    - {type: bind, pod: default/g2, node: n3}
    - {type: bind, pod: default/g3, node: n2}
    - {type: bind, pod: default/g4, node: n1}

- name: Under a Topology, racks of one name in different blocks are different domains
  steps:
  - events:
    - {kind: Topology, metadata: {name: dc}, spec: {levels: [{nodeLabel: block}, {nodeLabel: rack}]}}
    - {kind: Node, metadata: {name: n1, labels: {block: b1, rack: r1}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n2, labels: {block: b2, rack: r1}}, status: *has-gpu1}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, topology: {required: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu1}
    expect: [{type: unschedulable, pod: default/g1}, {type: unschedulable, pod: default/g2}]
  - events: [{type: DELETED, object: {kind: Topology, metadata: {name: dc}}}]
    expect: [{type: bind, pod: default/g1, node: n1}, {type: bind, pod: default/g2, node: n2}]

- name: A replacement waits for the rack of the bound members
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {rack: r1}}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n2, labels: {rack: r2}}, status: *has-gpu4}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, topology: {required: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu1}
    expect: [{type: bind, pod: default/g1, node: n1}, {type: bind, pod: default/g2, node: n1}]
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: g2}}}
    - {kind: Pod, metadata: {name: other}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *gpu1}
    expect: [{type: unschedulable, pod: default/g3}]
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: other}}}]
    expect: [{type: bind, pod: default/g3, node: n1}]

- name: A preference never causes an eviction
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {rack: r1}}, status: *has-gpu3}
    - {kind: Node, metadata: {name: n2, labels: {rack: r2}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n3, labels: {rack: r3}}, status: *has-gpu2}
    - {kind: Pod, metadata: {name: low}, spec: {<<: *gpu3, priority: 1, nodeName: n1}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 3, topology: {preferred: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *gpu1, priority: 9}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *gpu1, priority: 9}}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: {<<: *gpu1, priority: 9}}
    expect:
    - {type: bind, pod: default/g1, node: n3}
    - {type: bind, pod: default/g2, node: n3}
    - {type: bind, pod: default/g3, node: n2}

- name: A gang preempts in the one required domain whose victims cost least together
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {rack: r1}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n2, labels: {rack: r1}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n3, labels: {rack: r2}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n4, labels: {rack: r2}}, status: *has-gpu1}
    - {kind: Pod, metadata: {name: low1}, spec: {<<: *gpu1, priority: 1, nodeName: n1}}
    - {kind: Pod, metadata: {name: low2}, spec: {<<: *gpu1, priority: 5, nodeName: n2}}
    - {kind: Pod, metadata: {name: low3}, spec: {<<: *gpu1, priority: 2, nodeName: n3}}
    - {kind: Pod, metadata: {name: low4}, spec: {<<: *gpu1, priority: 3, nodeName: n4}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, topology: {required: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *gpu1, priority: 9}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *gpu1, priority: 9}}
    expect:
    - {type: preempt, pod: default/g1, node: n3, victims: [default/low3]}
    - {type: preempt, pod: default/g2, node: n4, victims: [default/low4]}
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: low3}}}
    - {type: DELETED, object: {kind: Pod, metadata: {name: low4}}}
    expect: [{type: bind, pod: default/g1, node: n3}, {type: bind, pod: default/g2, node: n4}]

- name: A queued gang is evicted whole, and then evicts nobody
  source: https://github.com/volcano-sh/volcano/issues/4535
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu20}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {cpu: "10"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {cpu: "10"}}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 3, queue: a}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *cpu4, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *cpu4, nodeName: n1}}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: {<<: *cpu4, nodeName: n1}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: {<<: *cpu8, nodeName: n1}}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *cpu2}
    expect: [{type: preempt, pod: default/b2, node: n1, victims: [default/g1, default/g2, default/g3]}]
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: g1}}}
    - {type: DELETED, object: {kind: Pod, metadata: {name: g2}}}
    - {type: DELETED, object: {kind: Pod, metadata: {name: g3}}}
    - {kind: Pod, metadata: {name: g4, labels: *of-g}, spec: *cpu4}
    - {kind: Pod, metadata: {name: g5, labels: *of-g}, spec: *cpu4}
    - {kind: Pod, metadata: {name: g6, labels: *of-g}, spec: *cpu4}
    expect:
    - {type: bind, pod: default/b2, node: n1}
    - {type: unschedulable, pod: default/g4}
    - {type: unschedulable, pod: default/g5}
    - {type: unschedulable, pod: default/g6}

- name: One preempt names an indivisible gang's members on every node, and their replacements start together
  source: https://github.com/volcano-sh/volcano/issues/4607
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n2}, status: *has-gpu1}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, disruptionMode: {all: {}}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *gpu1, nodeName: n2}}
    - {kind: Pod, metadata: {name: high}, spec: {<<: *gpu1, priority: 9, nodeSelector: *only-n1}}
    expect: [{type: preempt, pod: default/high, node: n1, victims: [default/g1, default/g2]}]
  - events:
    - {kind: Node, metadata: {name: n3}, status: *has-gpu1}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *gpu1}
    expect: [{type: unschedulable, pod: default/g3}]
  - events: [{type: DELETED, object: {kind: Pod, metadata: {name: g1}}}]
    expect: [{type: bind, pod: default/high, node: n1}]
  - {events: [{type: DELETED, object: {kind: Pod, metadata: {name: g2}}}], expect: []}
  - events: [{kind: Pod, metadata: {name: g4, labels: *of-g}, spec: *gpu1}]
    expect: [{type: bind, pod: default/g3, node: n2}, {type: bind, pod: default/g4, node: n3}]

- name: An elastic gang loses only the further member that is needed
  source: https://github.com/volcano-sh/volcano/issues/5984
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 1, queue: a}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g4, labels: *of-g}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *cpu1}
    expect: [{type: preempt, pod: default/b1, node: n1, victims: [default/g4]}]

- name: A queued gang that is marked single loses one member
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu2}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, queue: a, disruptionMode: {single: {}}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *gpu1}
    expect: [{type: preempt, pod: default/b1, node: n1, victims: [default/g2]}]

- name: Every member counts as a victim, so two lone pods go before a gang of three
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n3}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n4}, status: *has-gpu1}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 3, disruptionMode: {all: {}}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *gpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *gpu1, nodeName: n3}}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: {<<: *gpu1, nodeName: n4}}
    - {kind: Pod, metadata: {name: lone1}, spec: {<<: *gpu1, nodeName: n2}}
    - {kind: Pod, metadata: {name: lone2}, spec: {<<: *gpu1, nodeName: n2}}
    - {kind: Pod, metadata: {name: high}, spec: {<<: *gpu2, priority: 9}}
    expect: [{type: preempt, pod: default/high, node: n2, victims: [default/lone1, default/lone2]}]

- name: Of two gangs of one priority on a node, the one with more pods is put back first
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-gpu3}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, disruptionMode: {all: {}}}}
    - {kind: PodGroup, metadata: {name: h}, spec: {minMember: 3, disruptionMode: {all: {}}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *gpu1, nodeName: n2}}
    - {kind: Pod, metadata: {name: h1, labels: *of-h}, spec: {<<: *gpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: h2, labels: *of-h}, spec: {<<: *gpu1, nodeName: n2}}
    - {kind: Pod, metadata: {name: h3, labels: *of-h}, spec: {<<: *gpu1, nodeName: n2}}
    - {kind: Pod, metadata: {name: high}, spec: {<<: *gpu1, priority: 9, nodeSelector: *only-n1}}
    expect: [{type: preempt, pod: default/high, node: n1, victims: [default/g1, default/g2]}]

- name: A borrowing gang that arrives with a covered pod binds nobody
  source: https://github.com/armadaproject/armada/pull/4232
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu2}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, queue: a}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *gpu1, priority: 9}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *gpu1, priority: 9}}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *gpu1}
    expect:
    - {type: bind, pod: default/b1, node: n1}
    - {type: unschedulable, pod: default/g1}
    - {type: unschedulable, pod: default/g2}

- name: Only a queued gang's minimum binds at its turn, and further members take their own
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu4}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, queue: a}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: g4, labels: *of-g}, spec: *gpu1}
    - {kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *gpu1}
    - {kind: Pod, metadata: {name: b2, labels: *in-b}, spec: *gpu1}
    - {kind: Pod, metadata: {name: b3, labels: *in-b}, spec: *gpu1}
    expect:
    - {type: bind, pod: default/g1}
    - {type: bind, pod: default/g2}
    - {type: bind, pod: default/b1}
    - {type: bind, pod: default/b2}
    - {type: unschedulable, pod: default/g3}
    - {type: unschedulable, pod: default/g4}
    - {type: unschedulable, pod: default/b3}

- name: A replacement cannot make a borrowing gang non-preemptible
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-gpu4}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {nvidia.com/gpu: "1"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {nvidia.com/gpu: "3"}}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, queue: a}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *gpu3, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g, annotations: *protected}, spec: *gpu1}
    expect: [{type: unschedulable, pod: default/g2}]
  - events: [{kind: Pod, metadata: {name: b1, labels: *in-b}, spec: *gpu3}]
    expect: [{type: preempt, pod: default/b1, node: n1, victims: [default/g1]}]

- name: Kubernetes' own PodGroup gives the minimum, the domain and the disruption mode
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {rack: r1}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n2, labels: {rack: r2}}, status: *has-gpu2}
    - apiVersion: scheduling.k8s.io/v1beta1
      kind: PodGroup
      metadata: {name: g}
      spec: {schedulingPolicy: {gang: {minCount: 2}}, schedulingConstraints: {topology: [{key: rack}]}, disruptionMode: {all: {}}}
    - {kind: Pod, metadata: {name: g1}, spec: {<<: *gpu1, schedulingGroup: {podGroupName: g}}}
    - {kind: Pod, metadata: {name: g2}, spec: {<<: *gpu1, schedulingGroup: {podGroupName: g}}}
    expect: [{type: bind, pod: default/g1, node: n2}, {type: bind, pod: default/g2, node: n2}]
  - events: [{kind: Pod, metadata: {name: high}, spec: {<<: *gpu1, priority: 9, nodeSelector: *only-n2}}]
    expect: [{type: preempt, pod: default/high, node: n2, victims: [default/g1, default/g2]}]

- name: Kueue's pod group needs no PodGroup
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {rack: r1}}, status: *has-gpu1}
    - {kind: Node, metadata: {name: n2, labels: {rack: r2}}, status: *has-gpu2}
    - {kind: Pod, metadata: {name: g1, labels: {kueue.x-k8s.io/pod-group-name: g}, annotations: *racked-pair}, spec: *gpu1}
    expect: [{type: unschedulable, pod: default/g1}]
  - events:
    - {kind: Pod, metadata: {name: g2, labels: {kueue.x-k8s.io/pod-group-name: g}, annotations: *racked-pair}, spec: *gpu1}
    expect: [{type: bind, pod: default/g1, node: n2}, {type: bind, pod: default/g2, node: n2}]
