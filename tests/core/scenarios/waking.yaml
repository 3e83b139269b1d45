# Changes that let a waiting pod in although they free no room.
shapes:
- &has2 {allocatable: {cpu: "2", memory: 8Gi}}
- &has9 {allocatable: {cpu: "9", memory: 8Gi}}
- &cpu1 {resources: {requests: {cpu: "1"}}}
- &cpu2 {resources: {requests: {cpu: "2"}}}
- &roomy {kind: Node, metadata: {name: roomy, labels: {zone: a}}, status: *has9}
- &full {kind: Node, metadata: {name: full, labels: {zone: b}}, status: {allocatable: {cpu: "0"}}}
- &web {app: web}
- &running {kind: Pod, metadata: {name: running, labels: *web}, spec: {nodeName: roomy}}
- &even {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}
- &waits [{type: unschedulable, pod: default/p}]
- &binds [{type: bind, pod: default/p, node: roomy}]
- &in-g {scheduling.x-k8s.io/pod-group: g}

scenarios:
- name: Deleting the emptiest zone's node lets a spread pod in
  steps:
  - events:
    - *roomy
    - *full
    - *running
    - kind: Pod
      metadata: {name: p, labels: *web}
      spec: {<<: *cpu1, topologySpreadConstraints: [{<<: *even, labelSelector: {matchLabels: *web}}]}
    expect: *waits
  - {events: [{type: DELETED, object: *full}], expect: *binds}

- name: Deleting its controller frees a pod from the default constraints
  config:
    profiles: [{pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List, defaultConstraints: [*even]}}]}]
  steps:
  - events:
    - *roomy
    - *full
    - *running
    - &set {kind: ReplicaSet, metadata: {name: web}, spec: {selector: {matchLabels: *web}}}
    - kind: Pod
      metadata: {name: p, labels: *web, ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
      spec: *cpu1
    expect: *waits
  - {events: [{type: DELETED, object: *set}], expect: *binds}

- name: A storage class that comes to allow a zone lets its claim's pod in
  steps:
  - events:
    - *roomy
    - &disks {kind: StorageClass, metadata: {name: disks}, provisioner: disk.example.com,
              volumeBindingMode: WaitForFirstConsumer,
              allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [b]}]}]}
    - {kind: PersistentVolumeClaim, metadata: {name: c}, spec: {storageClassName: disks}}
    - {kind: Pod, metadata: {name: p}, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}}
    expect: *waits
  - {events: [{<<: *disks, allowedTopologies: []}], expect: *binds}

- name: A gang's reservations stop holding a pod back when the member that gave it its turn leaves
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: *has2}
    - {kind: Pod, metadata: {name: low}, spec: {<<: *cpu1, priority: 1, nodeName: n1}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 1}}
    - &chief {kind: Pod, metadata: {name: chief, labels: *in-g}, spec: {priority: 20, nodeSelector: {disk: none}}}
    - {kind: Pod, metadata: {name: worker, labels: *in-g}, spec: {<<: *cpu2, priority: 5}}
    - {kind: Pod, metadata: {name: p}, spec: {<<: *cpu1, priority: 10}}
    expect:
    - {type: preempt, pod: default/worker, victims: [default/low]}
    - {type: unschedulable, pod: default/chief}
    - {type: unschedulable, pod: default/p}
  - events: [{type: DELETED, object: *chief}]
    expect: [{type: bind, pod: default/p}, {type: unschedulable, pod: default/worker}]

- name: Deleting a Service frees one member of a gang from the default constraints
  config: &even-by-rack
    profiles:
    - pluginConfig:
      - name: PodTopologySpread
        args: {defaultingType: List, defaultConstraints: [{<<: *even, topologyKey: rack}]}
  steps:
  - events:
    - *roomy
    - &service {kind: Service, metadata: {name: web}, spec: {selector: *web}}
    - &pair {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: a, labels: {<<: [*in-g, *web]}}}
    - &other-member {kind: Pod, metadata: {name: b, labels: *in-g}}
    expect: &both-wait [{type: unschedulable, pod: default/a}, {type: unschedulable, pod: default/b}]
  - events: [{type: DELETED, object: *service}]
    expect: &both-bind [{type: bind, pod: default/a}, {type: bind, pod: default/b}]

- name: Deleting its controller frees one member of a gang from the default constraints
  config: *even-by-rack
  steps:
  - events:
    - *roomy
    - &replicas {kind: ReplicaSet, metadata: {name: web}, spec: {selector: {matchLabels: *in-g}}}
    - *pair
    - kind: Pod
      metadata: {name: a, labels: *in-g, ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]}
    - *other-member
    expect: *both-wait
  - {events: [{type: DELETED, object: *replicas}], expect: *both-bind}

- name: A reservation is given up when a full node joins its zone, with a pod that the holder cannot be near
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {zone: a}}, status: *has2}
    - {kind: Pod, metadata: {name: low}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: rival, labels: {app: db}}, spec: {<<: *cpu2, priority: 9, nodeName: n2}}
    - kind: Pod
      metadata: {name: db}
      spec:
        <<: *cpu2
        priority: 5
        affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: db}}, topologyKey: zone}]}}
    expect: [{type: preempt, pod: default/db, node: n1}]
  - events: [{kind: Node, metadata: {name: n2, labels: {zone: a}}, status: *has2}]
    expect: [{type: unschedulable, pod: default/db}]
