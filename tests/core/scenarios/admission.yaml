# What an API server fills in, resizing, nominated nodes, and strict budgets.
shapes:
- &has4 {allocatable: {cpu: "4", memory: 8Gi}}
- &n1 {kind: Node, metadata: {name: n1}, status: *has4}
- &n2 {kind: Node, metadata: {name: n2}, status: *has4}
- &bare {containers: [{name: main}]}
- &cpu1 {containers: [{name: main, resources: {requests: {cpu: "1"}}}]}
- &cpu2 {containers: [{name: main, resources: {requests: {cpu: "2"}}}]}
- &cpu4 {containers: [{name: main, resources: {requests: {cpu: "4"}}}]}
- &no-cpu {Insufficient cpu: 1}
- &three {kind: LimitRange, metadata: {name: usual}, spec: {limits: [{type: Container, defaultRequest: {cpu: "3"}}]}}
- &sandbox {kind: Node, metadata: {name: n2, labels: {sandbox: "yes"}}, spec: {taints: [{key: boxed, effect: NoSchedule}]}, status: *has4}
- &boxed {kind: RuntimeClass, metadata: {name: boxed}, scheduling: {nodeSelector: {sandbox: "yes"}, tolerations: [{key: boxed, operator: Exists}]}}
- &has3 {containerStatuses: [{name: main, resources: {requests: {cpu: "3"}}}]}
- &going "2026-01-05T10:00:30Z"
- &strict {preemption: {budgets: strict}}

scenarios:
- name: A pod keeps its defaults when it is sent again after the LimitRange has gone
  steps:
  - {events: [*n1, *three, &p {kind: Pod, metadata: {name: p}, spec: *bare}], expect: [{type: bind}]}
  - events: [{type: DELETED, object: *three}, *p, &q {kind: Pod, metadata: {name: q}, spec: *cpu2}]
    expect: [{type: unschedulable, pod: default/q, reasons: *no-cpu}]

- name: A LimitRange gives nothing to a pod that came before it, even when that is sent again
  steps:
  - {events: [*n1, *p], expect: [{type: bind}]}
  - {events: [*three, *p, *q], expect: [{type: bind, pod: default/q}]}

- name: A pod that an API server has admitted takes nothing from a LimitRange or a RuntimeClass
  steps:
  - events:
    - *n1
    - *three
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, nodeName: n1}}
    - {kind: Pod, metadata: {name: p}, spec: {<<: *bare, runtimeClassName: boxed}, status: {qosClass: BestEffort}}
    - {<<: *boxed, overhead: {podFixed: {cpu: "3"}}}
    expect: [{type: bind, pod: default/p, node: n1}]

- name: A RuntimeClass that comes after its pod gives it the tolerations that it waited for
  steps:
  - events: [*sandbox, {kind: Pod, metadata: {name: p}, spec: {<<: *cpu1, runtimeClassName: boxed}}]
    expect: [{type: unschedulable}]
  - {events: [*boxed], expect: [{type: bind, node: n2}]}

- name: A pod whose selector conflicts with its RuntimeClass's waits until it is mended
  steps:
  - events:
    - {kind: Node, metadata: {name: n1, labels: {sandbox: "no"}}, status: *has4}
    - *sandbox
    - *boxed
    - {kind: Pod, metadata: {name: p}, spec: {<<: *cpu1, runtimeClassName: boxed, nodeSelector: {sandbox: "no"}}}
    expect: [{type: unschedulable}]
  - events: [{kind: Pod, metadata: {name: p}, spec: {<<: *cpu1, runtimeClassName: boxed}}]
    expect: [{type: bind, node: n2}]

- name: A pod's limit of huge pages is its request, though a container asks for fewer
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: "4", hugepages-2Mi: 6Mi}}}
    - {kind: Pod, metadata: {name: p}, spec: {resources: {limits: {hugepages-2Mi: 8Mi}}, containers: [{resources: {limits: {hugepages-2Mi: 2Mi}}}]}}
    expect: [{type: unschedulable, reasons: {Insufficient hugepages-2Mi: 1}}]

- name: A resize counts for a pod whose event does not repeat its node
  steps:
  - {events: [*n1, &old {kind: Pod, metadata: {name: old}, spec: *cpu1}], expect: [{type: bind}]}
  - {events: [{<<: *old, status: *has3}, *q], expect: [{type: unschedulable, reasons: *no-cpu}]}
  - events: [{kind: Pod, metadata: {name: old}, status: {phase: Running}}]
    expect: []

- name: A pod that waits asks for its spec, whatever its status says
  steps:
  - {events: [*n1, *q, {<<: *old, status: *has3}], expect: [{type: bind}, {type: bind}]}

- name: A running pod that is rejected for a rule still holds what its status says
  steps:
  - events:
    - *n1
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu1, nodeName: n1, affinity: {nodeAffinity: {operator: Near, requiredDuringSchedulingIgnoredDuringExecution: 1}}}, status: *has3}
    - *q
    invalid: 1
    expect: [{type: unschedulable, reasons: *no-cpu}]

- name: A nominated pod takes its node, though another scores higher
  steps:
  - events:
    - *n1
    - *n2
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, nodeName: n2}}
    - {kind: Pod, metadata: {name: p}, spec: *cpu1, status: {nominatedNodeName: n2}}
    - {kind: Pod, metadata: {name: q}, spec: *cpu1, status: {nominatedNodeName: unknown}}
    expect: [{type: bind, node: n2}, {type: bind, node: n1}]

- name: A nominated pod evicts nobody while its earlier victims leave
  steps:
  - events:
    - *n1
    - *n2
    - &leaving {kind: Pod, metadata: {name: leaving, deletionTimestamp: *going}, spec: {<<: *cpu4, priority: 5, nodeName: n1}}
    - &cheap {kind: Pod, metadata: {name: cheap}, spec: {<<: *cpu4, nodeName: n2}}
    - &nominee {kind: Pod, metadata: {name: p}, spec: {<<: *cpu4, priority: 9}, status: {nominatedNodeName: n1}}
    expect: [{type: unschedulable, pod: default/p}]
  - {events: [{type: DELETED, object: *leaving}], expect: [{type: bind, node: n1}]}

- name: A nominated pod evicts once those that are leaving will no longer make its room
  steps:
  - {events: [*n1, *n2, *leaving, *cheap, *nominee], expect: [{type: unschedulable}]}
  - events: [{kind: Pod, metadata: {name: intruder}, spec: {<<: *cpu1, priority: 9, nodeName: n1}}]
    expect: [{type: preempt, node: n2, victims: [default/cheap]}]

- name: A gang evicts nobody while the room of its one nominated member is being made
  steps:
  - events:
    - *n1
    - *n2
    - {<<: *n2, metadata: {name: n3}}
    - *leaving
    - *cheap
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {<<: *nominee, metadata: {name: p, labels: &in-g {scheduling.x-k8s.io/pod-group: g}}}
    - {kind: Pod, metadata: {name: q, labels: *in-g}, spec: {<<: *cpu4, priority: 9}}
    expect: [{type: unschedulable}, {type: unschedulable}]
  - {events: [{type: DELETED, object: *leaving}], expect: [{type: bind, node: n1}, {type: bind, node: n3}]}

- name: A strict budget with a negative selector protects a pod with no labels
  config: *strict
  steps:
  - events: &unlabelled
    - *n1
    - kind: PodDisruptionBudget
      metadata: {name: most}
      spec: {selector: {matchExpressions: [{key: batch, operator: DoesNotExist}]}, maxUnavailable: 0}
    - &kept {kind: Pod, metadata: {name: kept}, spec: {<<: *cpu4, nodeName: n1}}
    - &urgent {kind: Pod, metadata: {name: urgent, namespace: other}, spec: {<<: *cpu4, priority: 9}}
    expect: [{type: unschedulable}]

- name: A strict budget with no selector protects nobody
  config: *strict
  steps:
  - events: [*n1, {kind: PodDisruptionBudget, metadata: {name: none}, spec: {maxUnavailable: 0}}, *kept, *urgent]
    expect: [{type: preempt}]

- name: A replica whose node is gone uses up a strict budget's maxUnavailable until the node returns
  config: *strict
  steps:
  - events:
    - *n1
    - {kind: PodDisruptionBudget, metadata: {name: db}, spec: {selector: {}, maxUnavailable: 1}}
    - *kept
    - {kind: Pod, metadata: {name: lost}, spec: {<<: *cpu4, priority: 10, nodeName: n2}}
    - *urgent
    expect: [{type: unschedulable}]
  - {events: [*n2], expect: [{type: preempt, victims: [default/kept]}]}

- name: A running pod keeps its class's overhead when a rejected event changes its size
  steps:
  - events:
    - *n1
    - {kind: RuntimeClass, metadata: {name: vm}, overhead: {podFixed: {cpu: "1"}}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *bare, runtimeClassName: vm, nodeName: n1}}
    - {kind: Pod, metadata: {name: old}, spec: {<<: *cpu2, nodeName: n1, node_selector: {a: b}}}
    - *q
    invalid: 1
    expect: [{type: unschedulable, reasons: *no-cpu}]
