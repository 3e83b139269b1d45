# Resource claims: how long an allocation lasts, and what wakes a pod that waits for one.
shapes:
- &n1 {kind: Node, metadata: {name: n1, labels: {rack: a}}, status: {allocatable: {cpu: "4"}}}
- &n2 {kind: Node, metadata: {name: n2, labels: {rack: b}}, status: {allocatable: {cpu: "4"}}}
- &class {kind: DeviceClass, metadata: {name: gpu}}
- &on-n1 {driver: d.io, pool: {name: n1}, nodeName: n1, devices: [{name: g0}]}
- &slice {kind: ResourceSlice, metadata: {name: n1}, spec: *on-n1}
- &slice-2 {kind: ResourceSlice, metadata: {name: n2}, spec: {driver: d.io, pool: {name: n2}, nodeName: n2, devices: [{name: g0}]}}
- &one {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}
- &claim-a {kind: ResourceClaim, metadata: {name: a}, spec: *one}
- &claim-b {kind: ResourceClaim, metadata: {name: b}, spec: *one}
- &uses-a {resourceClaims: [{name: c, resourceClaimName: a}]}
- &uses-b {resourceClaims: [{name: c, resourceClaimName: b}]}
- &a1 {kind: Pod, metadata: {name: a1}, spec: *uses-a}
- &a2 {kind: Pod, metadata: {name: a2}, spec: *uses-a}
- &b1 {kind: Pod, metadata: {name: b1}, spec: *uses-b}
- &g0 {request: r, driver: d.io, pool: n1, device: g0}
- &only-n1 {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}
- &a-gets-g0 [{claim: a, devices: [*g0], nodeSelector: *only-n1}]
- &allocated-a {kind: ResourceClaim, metadata: {name: a}, spec: *one, status: {allocation: {devices: {results: [*g0]}, nodeSelector: *only-n1}}}
- &member {scheduling.x-k8s.io/pod-group: job}

scenarios:
- name: A bind's devices are held until the claim's last user leaves, and named again if the first does
  steps:
  - events: [*n1, *n2, *class, *slice, *claim-a, *claim-b, *a1, *a2, *b1]
    expect:
    - {type: bind, pod: default/a1, node: n1, claims: *a-gets-g0}
    - {type: bind, pod: default/a2, node: n1, claims: null}
    - {type: unschedulable, pod: default/b1, reasons: {cannot allocate all claims: 2}}
  - {events: [{type: DELETED, object: *a1}], expect: []}
  - events: [&a3 {kind: Pod, metadata: {name: a3}, spec: *uses-a}]
    expect: [{type: bind, pod: default/a3, node: n1, claims: *a-gets-g0}]
  - events: [{type: DELETED, object: *a2}, {type: DELETED, object: *a3}]
    expect: [{type: bind, pod: default/b1, node: n1}]

- name: An allocation in the status outlasts its users, until it is cleared
  steps:
  - {events: [*n1, *class, *slice, *claim-a, *claim-b, *a1, *b1], expect: [{type: bind}, {type: unschedulable}]}
  - {events: [*allocated-a, {type: DELETED, object: *a1}], expect: []}
  - {events: [*claim-a], expect: [{type: bind, pod: default/b1}]}

- name: An allocation in the status wins over that of the bind
  steps:
  - events: [*n1, *n2, *class, *slice-2, *claim-a, *claim-b, *a1, *b1]
    expect: [{type: bind, node: n2}, {type: unschedulable}]
  - {events: [*allocated-a], expect: [{type: bind, pod: default/b1, node: n2}]}

- name: A deleted claim's devices are kept until the last pod that was on a node with them leaves
  steps:
  - {events: [*n1, *class, *slice, *claim-a, *claim-b, *a1, *a2, *b1], expect: [{type: bind}, {type: bind}, {type: unschedulable}]}
  - {events: [{type: DELETED, object: *claim-a}], expect: []}
  - {events: [{type: DELETED, object: *a1}, *claim-a], expect: []}
  - {events: [{type: DELETED, object: *a2}], expect: [{type: bind, pod: default/b1}]}

- name: The devices of a claim that another of its name replaces are kept too
  steps:
  - events: [*n1, *class, *slice, {<<: *claim-a, metadata: {name: a, uid: "1"}}, *claim-b, *a1, *b1]
    expect: [{type: bind}, {type: unschedulable}]
  - {events: [{<<: *claim-a, metadata: {name: a, uid: "2"}}], expect: []}
  - {events: [{type: DELETED, object: *a1}], expect: [{type: bind, pod: default/b1}]}

- name: An allocation in the status goes with its claim, as it does for kube-scheduler
  steps:
  - {events: [*n1, *class, *slice, *allocated-a, *claim-b, *a1, *b1], expect: [{type: bind}, {type: unschedulable}]}
  - {events: [{type: DELETED, object: *claim-a}], expect: [{type: bind, pod: default/b1}]}

- name: A failed bind gives its devices back
  steps:
  - {events: [*n1, *class, *slice, *claim-a, *claim-b, *a1, *b1], expect: [{type: bind}, {type: unschedulable}]}
  - events: [{type: BIND_FAILED, object: {<<: *a1, spec: {nodeName: n1}}}]
    expect: [{type: bind, pod: default/b1}, {type: unschedulable, pod: default/a1}]

- name: A pod waits for its claim, its class, a slice and the slice's node, in any order
  steps:
  - {events: [*n2, *a1], expect: [{type: unschedulable, reasons: {could not find ResourceClaim "default/a": 1}}]}
  - {events: [*claim-a], expect: []}
  - {events: [*class], expect: []}
  - {events: [*slice], expect: []}
  - {events: [*n1], expect: [{type: bind, claims: *a-gets-g0}]}

- name: A node that is relabelled comes within reach of a slice
  steps:
  - events:
    - *n2
    - *class
    - kind: ResourceSlice
      metadata: {name: rack}
      spec:
        driver: d.io
        pool: {name: rack}
        nodeSelector: &rack-a {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [a]}]}]}
        devices: [{name: g0}]
    - *claim-a
    - *a1
    expect: [{type: unschedulable}]
  - events: [{<<: *n2, metadata: {name: n2, labels: {rack: a}}}]
    expect: [{type: bind, node: n2, claims: [{claim: a, devices: [{<<: *g0, pool: rack}], nodeSelector: *rack-a}]}]

- name: Slices go by their names and not by their arrival, and two claims of a pod get two devices
  steps:
  - events:
    - *n1
    - *class
    - {kind: ResourceSlice, metadata: {name: z}, spec: {<<: *on-n1, pool: {name: n1, resourceSliceCount: 2}, devices: [{name: first}]}}
    - {kind: ResourceSlice, metadata: {name: m}, spec: {<<: *on-n1, pool: {name: n1, resourceSliceCount: 2}}}
    - *claim-a
    - *claim-b
    - {kind: Pod, metadata: {name: p}, spec: {resourceClaims: [{name: x, resourceClaimName: b}, {name: z, resourceClaimName: a}]}}
    expect:
    - type: bind
      claims:
      - {claim: b, devices: [*g0], nodeSelector: *only-n1}
      - {claim: a, devices: [{<<: *g0, device: first}], nodeSelector: *only-n1}

- name: An unused allocation that is in the way is to be cleared, and the pod then goes elsewhere
  steps:
  - events: [*n1, *n2, *class, *slice, *slice-2, *allocated-a, {<<: *a1, spec: {<<: *uses-a, nodeSelector: {rack: b}}}]
    expect: [{type: unschedulable, deallocate: a}]
  - {events: [*claim-a], expect: [{type: bind, node: n2}]}

- name: An allocation that a bound pod uses is not to be cleared
  steps:
  - events: [*n1, *n2, *class, *slice, *allocated-a, *a1, {<<: *a2, spec: {<<: *uses-a, nodeSelector: {rack: b}}}]
    expect: [{type: bind, node: n1, claims: null}, {type: unschedulable, deallocate: null}]

- name: A gang takes no device until each member can have one
  steps:
  - events:
    - *n1
    - *n2
    - *class
    - *slice
    - *claim-a
    - *claim-b
    - {kind: PodGroup, metadata: {name: job}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: a1, labels: *member}, spec: *uses-a}
    - {kind: Pod, metadata: {name: b1, labels: *member}, spec: *uses-b}
    expect: [{type: unschedulable}, {type: unschedulable}]
  - {events: [*slice-2], expect: [{type: bind, node: n1, claims: *a-gets-g0}, {type: bind, node: n2}]}

- name: A preemptor whose device is taken meanwhile gives up its reservation
  steps:
  - events:
    - *n1
    - *class
    - *slice
    - *claim-b
    - {kind: Pod, metadata: {name: low}, spec: {nodeName: n1, resources: {requests: {cpu: "4"}}}}
    - {<<: *b1, spec: {<<: *uses-b, priority: 9, resources: {requests: {cpu: "1"}}}}
    expect: [{type: preempt, victims: [default/low]}]
  - {events: [*allocated-a], expect: [{type: unschedulable, pod: default/b1}]}
