# Default classes, claims that are given back, storage capacity and attachments.
shapes:
- &has4 {allocatable: {cpu: "4", memory: 8Gi}}
- &n1 {kind: Node, metadata: {name: n1}, status: *has4}
- &n2 {kind: Node, metadata: {name: n2}, status: *has4}
- &default {storageclass.kubernetes.io/is-default-class: "true"}
- &disks {kind: StorageClass, metadata: {name: disks, annotations: *default}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
- &gib {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- &c1 {kind: PersistentVolumeClaim, metadata: {name: c1}, spec: *gib}
- &c1-on-n1 {<<: *c1, metadata: {name: c1, annotations: {volume.kubernetes.io/selected-node: n1}}}
- &uses-c1 {containers: [{name: main}], volumes: [{name: data, persistentVolumeClaim: {claimName: c1}}]}
- &p {kind: Pod, metadata: {name: p}, spec: *uses-c1}
- &q {kind: Pod, metadata: {name: q}, spec: *uses-c1}
- &on-n1 [{type: bind, node: n1, volumes: {c1: ""}}]
- &on-n2 [{type: bind, node: n2, volumes: {c1: ""}}]
- &waits [{type: unschedulable}]
- &one-slot {kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: disk.example.com, allocatable: {count: 1}}]}}
- &pv {kind: PersistentVolume, metadata: {name: pv}, spec: {csi: {driver: disk.example.com, volumeHandle: h}}}
- &left-over {kind: VolumeAttachment, metadata: {name: va}, spec: {attacher: disk.example.com, nodeName: n1, source: {persistentVolumeName: pv}}}

scenarios:
- name: A claim takes the default class when that comes later
  steps:
  - {events: [*n1, *c1, *p, {<<: *disks, metadata: {name: disks}}], expect: *waits}
  - {events: [*disks], expect: *on-n1}

- name: A claim that asks for no class does not take the default
  steps:
  - {events: [*n1, *disks, {<<: *c1, spec: {<<: *gib, storageClassName: ""}}, *p], expect: *waits}

- name: A claim keeps its class when another becomes the default, and a new one takes the newer
  steps:
  - events: [*n1, *disks, *c1, {kind: StorageClass, metadata: {name: instant, annotations: *default}}, *c1, *p]
    expect: *on-n1
  - {events: [{type: DELETED, object: *c1}, *c1, *q], expect: *waits}

- name: A claim that its provisioner gives back is provisioned elsewhere
  steps:
  - {events: [*n1, *n2, *disks, *c1, *p], expect: *on-n1}
  - {events: [*c1-on-n1, {type: DELETED, object: *p}, {<<: *n1, spec: {unschedulable: true}}, *q], expect: *waits}
  - {events: [*c1], expect: *on-n2}

- name: A claim that is merely sent again stays promised to its node
  steps:
  - {events: [*n1, *n2, *disks, *c1, *p], expect: *on-n1}
  - {events: [*c1, {<<: *n1, spec: {unschedulable: true}}, *q], expect: *waits}

- name: A claim waits for a selected node that has yet to arrive, but not for one that is deleted
  steps:
  - {events: [*n2, *disks, *c1-on-n1, *p], expect: *waits}
  - {events: [{<<: *n1, spec: {unschedulable: true}}], expect: []}
  - {events: [{type: DELETED, object: *n1}], expect: *on-n2}

- name: A claim is promised to its node again when that returns
  steps:
  - {events: [*n2, *n1, *disks, *c1-on-n1, {type: DELETED, object: *n1}, *n1, *p], expect: *on-n1}

- name: A pod that waits for storage binds when its driver reports space
  steps:
  - events: [*n1, *n2, *disks, {kind: CSIDriver, metadata: {name: disk.example.com}, spec: {storageCapacity: true}}, *c1, *p]
    expect: [{type: unschedulable, reasons: {node(s) did not have enough free storage: 2}}]
  - events:
    - {kind: CSIStorageCapacity, metadata: {name: k}, storageClassName: disks, capacity: 1Gi, nodeTopology: {matchLabels: {kubernetes.io/hostname: n2}}}
    expect: *on-n2

- name: A pod waits for a volume that is left over to be detached, in whatever order they came
  steps:
  - events: [*left-over, *pv, *one-slot, *n1, *disks, *c1, *p]
    expect: [{type: unschedulable, reasons: {node(s) exceed max volume count: 1}}]
  - {events: [{type: DELETED, object: *left-over}], expect: *on-n1}

- name: A volume that is attached already takes no second slot
  steps:
  - events:
    - *n1
    - *one-slot
    - *pv
    - *left-over
    - {kind: PersistentVolumeClaim, metadata: {name: c1, annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: pv}}
    - *p
    expect: [{type: bind, node: n1}]

- name: A claim is free of a selected node that a sync does not list, though that was never seen
  steps:
  - {events: [{type: SYNC_BEGIN}, *n2, *disks, *c1-on-n1, *p, {type: SYNC_END}], expect: *on-n2}

- name: A claim is free of a selected node that is deleted, though that was never seen
  steps:
  - {events: [*n2, *disks, *c1-on-n1, *p], expect: *waits}
  - {events: [{type: DELETED, object: *n1}], expect: *on-n2}

- name: A gang that shares a new disk starts on the node that can hold it all
  steps:
  - events:
    - *n1
    - {kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: "16", memory: 8Gi}}}
    - {kind: Pod, metadata: {name: old}, spec: {nodeName: n2, resources: {requests: {cpu: "10", memory: 7Gi}}}}
    - *disks
    - *c1
    - &pair {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - &m0 {kind: Pod, metadata: {name: m0, labels: &in-g {scheduling.x-k8s.io/pod-group: g}}, spec: &large {<<: *uses-c1, resources: {requests: {cpu: "3"}}}}
    - &m1 {kind: Pod, metadata: {name: m1, labels: *in-g}, spec: *large}
    expect: [{type: bind, node: n2}, {type: bind, node: n2}]

- name: A gang that shares a new volume for many nodes starts across one zone
  steps:
  - events:
    - {<<: *n1, metadata: {name: n1, labels: {topology.kubernetes.io/zone: a}}}
    - {<<: *n2, metadata: {name: n2, labels: {topology.kubernetes.io/zone: b}}}
    - {<<: *n2, metadata: {name: n3, labels: {topology.kubernetes.io/zone: a}}}
    - *disks
    - {<<: *c1, spec: {<<: *gib, accessModes: [ReadWriteMany]}}
    - *pair
    - *m0
    - *m1
    expect: [{type: bind, node: n1, volumes: {c1: ""}}, {type: bind, node: n3}]
  - events: [{type: BIND_FAILED, object: {kind: Pod, metadata: {name: m0}, spec: {nodeName: n1}}}]
    expect: [{type: bind, pod: default/m0, volumes: {c1: ""}}]

- name: Of two preemptors that share an unbound claim, the second does not evict on another node
  steps:
  - events:
    - *n1
    - *n2
    - *disks
    - *c1
    - {kind: Pod, metadata: {name: v1}, spec: {nodeName: n1, resources: {requests: {cpu: "4"}}}}
    - {kind: Pod, metadata: {name: v2}, spec: {nodeName: n2, resources: {requests: {cpu: "4"}}}}
    - {<<: *p, spec: {<<: *large, priority: 5}}
    - {<<: *q, spec: {<<: *large, priority: 5}}
    expect: [{type: preempt, pod: default/p}, {type: unschedulable, pod: default/q}]
