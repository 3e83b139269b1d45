# Histories on which the two schedulers once differed, cut down.
shapes:
- &has1 {allocatable: {cpu: "1", memory: 8Gi}}
- &has2 {allocatable: {cpu: "2", memory: 8Gi}}
- &cpu1 {resources: {requests: {cpu: "1"}}}
- &cpu2 {resources: {requests: {cpu: "2"}}}
- &n1 {kind: Node, metadata: {name: n1}, status: *has1}
- &n2 {kind: Node, metadata: {name: n2}, status: *has1}
- &low {kind: Pod, metadata: {name: low}, spec: {<<: *cpu1, priority: 1, nodeName: n1}}
- &high {kind: Pod, metadata: {name: high}, spec: {<<: *cpu1, priority: 10}}
- &in-g {scheduling.x-k8s.io/pod-group: g}
- &uses-c1 {volumes: [{name: data, persistentVolumeClaim: {claimName: c1}}]}
- &disks {kind: StorageClass, metadata: {name: disks}, provisioner: disk.example.com,
          volumeBindingMode: WaitForFirstConsumer}
- &c1 {kind: PersistentVolumeClaim, metadata: {name: c1}, spec: {storageClassName: disks}}

scenarios:
- name: A gang behind a Service waits like any other
  steps:
  - events:
    - *n1
    - {kind: Service, metadata: {name: job}, spec: {selector: *in-g}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: g1, labels: *in-g}, spec: *cpu1}
    - {kind: Pod, metadata: {name: g2, labels: *in-g}, spec: *cpu1}
    expect: [{type: unschedulable, pod: default/g1}, {type: unschedulable, pod: default/g2}]
  - {events: [*n2], expect: [{type: bind, pod: default/g1}, {type: bind, pod: default/g2}]}

- name: A gang that never preempts does not reserve the room of another's victim
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has2}
    - {<<: *low, spec: {<<: *cpu2, priority: 1, nodeName: n1}}
    - *high
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 1}}
    - {kind: Pod, metadata: {name: g1, labels: *in-g}, spec: {<<: *cpu1, priority: 5, preemptionPolicy: Never}}
    expect: [{type: preempt, pod: default/high}, {type: unschedulable, pod: default/g1}]

- name: A finished pod stays off its node when its back-off ends
  steps:
  - events: [*n1, *low, {kind: Pod, metadata: {name: idle}, spec: {nodeName: n1}}, *high]
    expect: [{type: preempt, victims: [default/low]}]
  - events:
    - {type: PREEMPT_FAILED, time: "2026-01-05T10:00:00Z", object: *low}
    - {<<: *low, status: {phase: Failed}}
    expect: [{type: bind, pod: default/high}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:05Z"}
    - {kind: Pod, metadata: {name: mid}, spec: {<<: *cpu1, priority: 5}}
    expect: [{type: unschedulable, pod: default/mid}]

- name: A pod that only had to wait preempts once another reserves the room that it was waiting for
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: "4", memory: 8Gi}}}
    - {kind: Pod, metadata: {name: wide}, spec: {resources: {requests: {cpu: "3"}}, priority: 5, nodeName: n1}}
    - {<<: *low, metadata: {name: low, labels: {app: low}}, spec: {<<: *cpu1, priority: 1, nodeName: n1}}
    - {kind: Pod, metadata: {name: first}, spec: {<<: *cpu2, priority: 10}}
    - {kind: Pod, metadata: {name: modest}, spec: {<<: *cpu1, priority: 3}}
    expect: [{type: preempt, pod: default/first, victims: [default/wide]}, {type: unschedulable, pod: default/modest}]
  - events: [*high]
    expect:
    - {type: preempt, pod: default/high, victims: []}
    - {type: preempt, pod: default/modest, victims: [default/low]}

- name: A failed bind does not release a claim that a bound pod shares
  steps:
  - events:
    - *n1
    - *n2
    - *disks
    - *c1
    - &first {kind: Pod, metadata: {name: first}, spec: *uses-c1}
    - &second {kind: Pod, metadata: {name: second}, spec: *uses-c1}
    expect: [&on-n1 {type: bind, node: n1, volumes: {c1: ""}}, *on-n1]
  - events: [{type: BIND_FAILED, object: {<<: *second, spec: {nodeName: n1}}}]
    expect: [{type: unschedulable, pod: default/second}]
  - events: [{type: BIND_FAILED, object: {<<: *first, spec: {nodeName: n1}}}]
    expect: [&on-n2 {type: bind, node: n2, volumes: {c1: ""}}, *on-n2]

- name: A volume that one claim has is not given to another that it was set aside for
  steps:
  - events:
    - *n1
    - {<<: *disks, provisioner: kubernetes.io/no-provisioner}
    - {kind: PersistentVolume, metadata: {name: v1}, spec: {storageClassName: disks, claimRef: {namespace: default, name: c1}}}
    - {<<: *c1, metadata: {name: c2}, spec: {storageClassName: disks, volumeName: v1}}
    - *c1
    - *first
    expect: [{type: unschedulable, pod: default/first}]

- name: A gang preempts once the free room that it counted on is taken
  steps:
  - events:
    - *n1
    - {kind: Pod, metadata: {name: leaving}, spec: {<<: *cpu1, priority: 5, nodeName: n1}}
    - *high
    expect: [{type: preempt, pod: default/high, victims: [default/leaving]}]
  - events:
    - {type: DELETED, object: *high}
    - *n2
    - {kind: Node, metadata: {name: n3}, status: *has1}
    - {kind: Pod, metadata: {name: low}, spec: {<<: *cpu1, priority: 1, nodeName: n3}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: g1, labels: *in-g}, spec: {<<: *cpu1, priority: 3}}
    - {kind: Pod, metadata: {name: g2, labels: *in-g}, spec: {<<: *cpu1, priority: 3}}
    expect: [{type: unschedulable, pod: default/g1}, {type: unschedulable, pod: default/g2}]
  - events: [{kind: Pod, metadata: {name: newcomer}, spec: {<<: *cpu1, priority: 9, nodeName: n2}}]
    expect:
    - {type: preempt, pod: default/g1, node: n1, victims: []}
    - {type: preempt, pod: default/g2, node: n3, victims: [default/low]}

- name: A pod at the attach limit binds once another pod brings its disk to the node
  steps:
  - events:
    - *n1
    - {kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: pd.csi.storage.gke.io, allocatable: {count: 1}}]}}
    - {kind: Pod, metadata: {name: first}, spec: {nodeName: n1, volumes: [{gcePersistentDisk: {pdName: own}}]}}
    - {kind: Pod, metadata: {name: p}, spec: &reads-disk {volumes: [{gcePersistentDisk: {pdName: shared, readOnly: true}}]}}
    expect: [{type: unschedulable, pod: default/p}]
  - events: [{kind: Pod, metadata: {name: second}, spec: {<<: *reads-disk, nodeName: n1}}]
    expect: [{type: bind, pod: default/p}]

- name: A preemptor that fits only beside a later one's volume gives up once, and not for ever
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has2}
    - {kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: pd.csi.storage.gke.io, allocatable: {count: 1}}]}}
    - {kind: Pod, metadata: {name: low}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: a}, spec: {<<: [*cpu1, *reads-disk], priority: 5}}
    - {kind: Pod, metadata: {name: b}, spec: {<<: [*cpu1, *reads-disk], priority: 5}}
    expect: [{type: preempt, pod: default/a}, {type: preempt, pod: default/b}]
  - events:
    - {kind: Pod, metadata: {name: agent}, spec: {priority: 9, nodeName: n1, volumes: [{gcePersistentDisk: {pdName: own}}]}}
    expect: [{type: unschedulable, pod: default/a}, {type: unschedulable, pod: default/b}]

- name: The node that a claim says is selected wins over the one that our bind chose
  steps:
  - events: [*n1, *disks, *c1, {kind: Pod, metadata: {name: a}, spec: *uses-c1}]
    expect: [{type: bind, pod: default/a, node: n1, volumes: {c1: ""}}]
  - events:
    - *n2
    - {<<: *c1, metadata: {name: c1, annotations: {volume.kubernetes.io/selected-node: n2}}}
    - {kind: Pod, metadata: {name: b}, spec: *uses-c1}
    expect: [{type: bind, pod: default/b, node: n2}]

- name: A pod with no labels counts as healthy for a budget whose selector it meets
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: "2"}}}
    - kind: PodDisruptionBudget
      metadata: {name: most}
      spec: {minAvailable: 1, selector: {matchExpressions: [{key: app, operator: NotIn, values: [web]}]}}
    - {kind: Pod, metadata: {name: bare}, spec: {nodeName: n1, priority: 9}}
    - {kind: Pod, metadata: {name: least, labels: {app: db}}, spec: {nodeName: n1, priority: -5, resources: {requests: {cpu: "1"}}}}
    - {kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {nodeName: n1, resources: {requests: {cpu: "1"}}}}
    - {kind: Pod, metadata: {name: urgent}, spec: {priority: 5, resources: {requests: {cpu: "1"}}}}
    expect: [{type: preempt, victims: [default/least]}]
