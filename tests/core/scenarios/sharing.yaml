# Histories of shared pools on which the two schedulers once differed, cut down.
shapes:
- &cpu1 {resources: {requests: {cpu: "1"}}}
- &cpu2 {resources: {requests: {cpu: "2"}}}
- &has-cpu2 {allocatable: {cpu: "2"}}
- &has-cpu1 {allocatable: {cpu: "1"}}
- &has-cpu4 {allocatable: {cpu: "4"}}
- &of-g {scheduling.x-k8s.io/pod-group: g}
- &prefers-r1
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchExpressions: [{key: rack, operator: In, values: [r1]}]}}
- &web {app: web}
- &in-a {moorage/queue: a}

scenarios:
- name: A parent that loses its last child has that child's demand no more
  steps:
  - events:
    - {kind: Queue, metadata: {name: lab}}
    - {kind: Queue, metadata: {name: a}, spec: {parent: lab}}
    - {kind: Pod, metadata: {name: a1, labels: *in-a}, spec: *cpu2}
    expect: [{type: unschedulable, pod: default/a1}]
    queues: {lab: {demand: {cpu: 2000}}}
  - events: [{type: DELETED, object: {kind: Queue, metadata: {name: a}}}]
    expect: []
    queues: {lab: {demand: {cpu: 0}}}

- name: A queued pod with a host port spares the victim that a budget protects
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Queue, metadata: {name: a}}
    - {kind: PodDisruptionBudget, metadata: {name: web}, spec: {selector: {matchLabels: *web}, maxUnavailable: 0}}
    - {kind: Pod, metadata: {name: old, labels: *in-a}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: new, labels: {<<: [*in-a, *web]}}, spec: {<<: *cpu1, nodeName: n1}}
    - kind: Pod
      metadata: {name: high, labels: *in-a}
      spec: {priority: 9, containers: [{<<: *cpu1, ports: [{containerPort: 80, hostPort: 80}]}]}
    expect: [{type: preempt, pod: default/high, node: n1, victims: [default/old]}]

- name: A hold does not take the reserved room of a victim that its scores count
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu1}
    - {kind: Pod, metadata: {name: low, labels: *web}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu1, nodeName: n2, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: high}, spec: {<<: *cpu2, priority: 9}}
    - kind: Pod
      metadata: {name: small, labels: *web}
      spec:
        <<: *cpu1
        topologySpreadConstraints:
        - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: *web}}
    expect: [{type: preempt, pod: default/high, node: n1}, {type: unschedulable, pod: default/small}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/small, node: n2, until: "2026-01-05T11:00:00Z"}]

- name: A pod that leaves a gang with a hold is given its own reasons
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Pod, metadata: {name: old}, spec: {resources: {requests: {cpu: "3"}}, nodeName: n1}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: *cpu2}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: *cpu2}
    expect: [{type: unschedulable, pod: default/g1}, {type: unschedulable, pod: default/g2}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/g1}, {type: hold, pod: default/g2}]
  - events: [{kind: Pod, metadata: {name: g2}, spec: *cpu2}]
    expect:
    - {type: unschedulable, pod: default/g1}
    - {type: unschedulable, pod: default/g2, reasons: {Insufficient cpu: 1}}

- name: A hold on a node that a sync has deleted is given up, and is not repeated first
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: big}, spec: *cpu2}
    expect: [{type: unschedulable, pod: default/big}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}], expect: [{type: hold, pod: default/big}]}
  - events: [{type: SYNC_BEGIN, kinds: [Node]}, {type: SYNC_END}]
    expect: [{type: unschedulable, pod: default/big}]

- name: A gang lacks a bound member that has moved to a gang which comes at the same time
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2, disruptionMode: {all: {}}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *cpu1, nodeName: n1}}
    expect: []
  - events:
    - {kind: Node, metadata: {name: n2}, status: *has-cpu1}
    - {kind: PodGroup, metadata: {name: h}, spec: {minMember: 1}}
    - {kind: Pod, metadata: {name: g2, labels: {scheduling.x-k8s.io/pod-group: h}}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: g3, labels: *of-g}, spec: *cpu1}
    expect: [{type: bind, pod: default/g3, node: n2}]

- name: A gang with a topology and a node preference keeps within its limit, and evicts for room under it
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {rack: r1}}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: a}, spec: {limit: {cpu: "2"}}}
    - {kind: Pod, metadata: {name: low, labels: *in-a}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 1, queue: a, topology: {required: rack}}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *cpu2, priority: 9, affinity: *prefers-r1}}
    expect: [{type: preempt, pod: default/g1, node: n1, victims: [default/low]}]
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: low}}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *cpu1, priority: 9, affinity: *prefers-r1}}
    expect: [{type: bind, pod: default/g1, node: n1}, {type: unschedulable, pod: default/g2}]

- name: A pod takes a hold as soon as a node could attach its volume
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: disk.example.com, allocatable: {count: 0}}]}}
    - {kind: StorageClass, metadata: {name: disk}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
    - {kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: disk, resources: {requests: {storage: 1Gi}}}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: db}, spec: {<<: *cpu2, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
    expect: [{type: unschedulable, pod: default/db}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}], expect: []}
  - events: [{type: DELETED, object: {kind: CSINode, metadata: {name: n1}}}]
    expect: [{type: hold, pod: default/db, node: n1}]

- name: A pod with an inline volume takes a hold as soon as a node's limit on volumes rises
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 0}}]}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: db}, spec: {<<: *cpu2, volumes: [{name: data, awsElasticBlockStore: {volumeID: d}}]}}
    expect: [{type: unschedulable, pod: default/db}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}], expect: []}
  - events: [{kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 1}}]}}]
    expect: [{type: hold, pod: default/db, node: n1}]

- name: A hold that goes with its node is not told of another that is about to go
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: first, labels: *web}, spec: *cpu1}
    - kind: Pod
      metadata: {name: second, labels: *in-a}
      spec:
        <<: *cpu1
        topologySpreadConstraints:
        - {topologyKey: kubernetes.io/hostname, maxSkew: 1, labelSelector: {matchLabels: *web}, whenUnsatisfiable: DoNotSchedule}
    expect: [{type: unschedulable, pod: default/first}, {type: unschedulable, pod: default/second}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/first}, {type: hold, pod: default/second}]
  - events:
    - {type: DELETED, object: {kind: Node, metadata: {name: n1}}}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu2}
    expect:
    - {type: unschedulable, pod: default/first, reasons: {}}
    - {type: unschedulable, pod: default/second}
    - {type: bind, pod: default/first}
    - {type: bind, pod: default/second}

- name: A pod does not settle a holder's claim on another node
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu1}
    - {kind: StorageClass, metadata: {name: disk}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
    - {kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: disk, resources: {requests: {storage: 1Gi}}}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: big}, spec: {<<: *cpu2, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
    expect: [{type: unschedulable, pod: default/big}]
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:10:00Z"}
    - {kind: Pod, metadata: {name: small}, spec: {<<: *cpu1, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}
    expect: [{type: hold, pod: default/big, node: n1}, {type: unschedulable, pod: default/small}]

- name: A replacement does not take a holder's room while a further member has a reservation
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu1}
    - {kind: Node, metadata: {name: n2}, status: *has-cpu4}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 1, disruptionMode: {all: {}}}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, priority: 9, nodeName: n2, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: low}, spec: {<<: *cpu2, nodeName: n2}}
    - {kind: Pod, metadata: {name: g1, labels: *of-g}, spec: {<<: *cpu1, priority: 5}}
    - {kind: Pod, metadata: {name: g2, labels: *of-g}, spec: {<<: *cpu1, priority: 5}}
    - {kind: Pod, metadata: {name: big}, spec: {resources: {requests: {cpu: "3"}}, priority: 5}}
    expect:
    - {type: bind, pod: default/g1, node: n1}
    - {type: preempt, pod: default/g2, node: n2, victims: [default/low]}
    - {type: unschedulable, pod: default/big}
  - events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}]
    expect: [{type: hold, pod: default/big, node: n2}]
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: low}}}
    - {type: BIND_FAILED, object: {kind: Pod, metadata: {name: g1}, spec: {nodeName: n1}}}
    expect:
    - {type: unschedulable, pod: default/g2}
    - {type: bind, pod: default/g1, node: n2}
    - {type: bind, pod: default/g2, node: n1}

- name: A pod takes a hold once it need not wait for the end of the pod that it is drawn to
  config: {holds: {after: 10m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu1, nodeName: n1}}
    - {kind: Pod, metadata: {name: web, labels: *web}, spec: {<<: *cpu1, nodeName: n1}}
    - kind: Pod
      metadata: {name: cache}
      spec: {<<: *cpu1, affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: *web}}]}}}
    expect: [{type: unschedulable, pod: default/cache}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:10:00Z"}], expect: []}
  - events:
    - {type: DELETED, object: {kind: Pod, metadata: {name: old}}}
    - {kind: Pod, metadata: {name: new}, spec: {<<: *cpu1, nodeName: n1}}
    expect: [{type: hold, pod: default/cache, node: n1}]

- name: A pod starts when its queue is moved out from under a limit
  config: {sharing: {resources: [memory]}}
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has-cpu4}
    - {kind: Queue, metadata: {name: lab}, spec: {limit: {cpu: "1"}}}
    - {kind: Queue, metadata: {name: a}, spec: {parent: lab}}
    - {kind: Pod, metadata: {name: large, labels: *in-a}, spec: *cpu2}
    expect: [{type: unschedulable, pod: default/large}]
  - events: [{kind: Queue, metadata: {name: a}}]
    expect: [{type: bind, pod: default/large, node: n1}]

- name: A free volume is promised to one holder only, which starts on time
  config: {holds: {after: 1m}}
  steps:
  - events:
    - {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
    - {kind: Node, metadata: {name: n1}, status: *has-cpu2}
    - {kind: Queue, metadata: {name: a}}
    - {kind: Queue, metadata: {name: b}}
    - {kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
    - {kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: local, capacity: {storage: 1Gi}}, status: {phase: Available}}
    - {kind: PersistentVolumeClaim, metadata: {name: first}, spec: {storageClassName: local, resources: {requests: {storage: 1Gi}}}}
    - {kind: PersistentVolumeClaim, metadata: {name: second}, spec: {storageClassName: local, resources: {requests: {storage: 1Gi}}}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, nodeName: n1, activeDeadlineSeconds: 600}}
    - {kind: Pod, metadata: {name: first, labels: *in-a}, spec: {<<: *cpu1, volumes: [{name: data, persistentVolumeClaim: {claimName: first}}]}}
    - {kind: Pod, metadata: {name: second, labels: {moorage/queue: b}}, spec: {<<: *cpu1, volumes: [{name: data, persistentVolumeClaim: {claimName: second}}]}}
    expect: [{type: unschedulable, pod: default/first}, {type: unschedulable, pod: default/second}]
  - events: [{type: BOOKMARK, time: "2026-01-05T10:01:00Z"}]
    expect: [{type: hold, pod: default/first, node: n1, until: "2026-01-05T10:10:00Z"}]
  - events: [{type: DELETED, time: "2026-01-05T10:10:00Z", object: {kind: Pod, metadata: {name: old}}}]
    expect: [{type: bind, pod: default/first, node: n1}]
