# Numbered devices and pool resources, beside reports, preemption, gangs, holds and queues.
shapes:
- &numbered {devices: {numbered: [x/gpu]}}
- &with-holds {<<: *numbered, holds: {after: 10m}}
- &two {kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: "8", x/gpu: "2"}}}
- &whole {resources: {requests: {x/gpu: "1"}}}
- &s300 {resources: {requests: {x/gpu: 300m}}}
- &s400 {resources: {requests: {x/gpu: 400m}}}
- &s500 {resources: {requests: {x/gpu: 500m}}}
- &s600 {resources: {requests: {x/gpu: 600m}}}
- &s700 {resources: {requests: {x/gpu: 700m}}}
- &on0 {moorage/devices: '{"x/gpu": [0]}'}
- &on1 {moorage/devices: '{"x/gpu": [1]}'}
- &of-g {scheduling.x-k8s.io/pod-group: g}
- &n1 {kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: "4"}}}
- &n2 {kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: "4"}}}
- &one-seat {kind: PoolResource, metadata: {name: x/seat}, spec: {capacity: 1}}
- &two-seats {kind: PoolResource, metadata: {name: x/seat}, spec: {capacity: 2}}
- &seat {resources: {requests: {x/seat: "1"}}}
- &seats {resources: {requests: {x/seat: "2"}}}
- &ten {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
- &later {type: BOOKMARK, time: "2026-01-05T10:10:00Z"}

scenarios:
- name: A reported pod has the devices of its annotation, or else those that a bind would take
  config: *numbered
  steps:
  - events:
    - {kind: Pod, metadata: {name: a, annotations: *on1}, spec: {<<: *s600, nodeName: n1}}
    - {kind: Pod, metadata: {name: b}, spec: {<<: *s300, nodeName: n1}}
    - *two
    - {kind: Pod, metadata: {name: c}, spec: *whole}
    expect: [{type: bind, devices: {x/gpu: [0]}}]

- name: The devices of a bind win over an annotation, and a sync repeats them
  config: *numbered
  steps:
  - events: [*two, &a {kind: Pod, metadata: {name: a}, spec: *whole}, &b {kind: Pod, metadata: {name: b}, spec: *whole}]
    expect: [{type: bind}, {type: bind, devices: {x/gpu: [1]}}]
  - events: [{type: SYNC_BEGIN}, *two, *b, {type: SYNC_END}]
    expect: [{type: bind, pod: default/b, devices: {x/gpu: [1]}}]
  - events: [{kind: Pod, metadata: {name: b, annotations: *on0}, spec: {<<: *whole, nodeName: n1}}, *a]
    expect: [{type: bind, pod: default/a, devices: {x/gpu: [0]}}]

- name: A running pod that is rejected for its devices still holds them
  config: *numbered
  steps:
  - events:
    - *two
    - {kind: Pod, metadata: {name: a}, spec: {nodeName: n1, resources: {requests: {x/gpu: 1500m}}}}
    - {kind: Pod, metadata: {name: b}, spec: *s300}
    invalid: 1
    expect: [{type: unschedulable, reasons: {Insufficient x/gpu: 1}}]

- name: A whole device is not made of what two shares leave
  config: *numbered
  steps:
  - events:
    - *two
    - {kind: Pod, metadata: {name: a, annotations: *on0}, spec: {<<: *s300, nodeName: n1}}
    - {kind: Pod, metadata: {name: b, annotations: *on1}, spec: {<<: *s300, nodeName: n1}}
    - {kind: Pod, metadata: {name: c}, spec: *whole}
    expect: [{type: unschedulable, reasons: {Insufficient x/gpu as whole devices: 1}}]

- name: A preemptor evicts the pods of one device, though others are less important
  config: *numbered
  steps:
  - events:
    - *two
    - {kind: Pod, metadata: {name: kept, annotations: *on0}, spec: {<<: *s300, nodeName: n1, priority: 9}}
    - {kind: Pod, metadata: {name: lowest, annotations: *on0}, spec: {<<: *s600, nodeName: n1}}
    - &victim {kind: Pod, metadata: {name: victim, annotations: *on1}, spec: {<<: *s400, nodeName: n1, priority: 2}}
    - {kind: Pod, metadata: {name: urgent}, spec: {<<: *whole, priority: 5}}
    expect: [{type: preempt, victims: [default/victim]}]
  - {events: [{type: DELETED, object: *victim}], expect: [{type: bind, devices: {x/gpu: [1]}}]}

- name: A share passes over the device that a reservation needs
  config: *numbered
  steps:
  - events:
    - *two
    - {kind: Pod, metadata: {name: a, annotations: *on0}, spec: {<<: *s400, nodeName: n1, priority: 9}}
    - {kind: Pod, metadata: {name: b, annotations: *on1}, spec: {<<: *s300, nodeName: n1, priority: 9}}
    - &busy {kind: Pod, metadata: {name: busy}, spec: {nodeName: n1, resources: {requests: {cpu: "8"}}}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: m0, labels: *of-g}, spec: {priority: 5, resources: {requests: {cpu: "1", x/gpu: 600m}}}}
    - {kind: Pod, metadata: {name: m1, labels: *of-g}, spec: {priority: 5, resources: {requests: {cpu: "1", x/gpu: 400m}}}}
    - {kind: Pod, metadata: {name: small}, spec: *s300}
    expect: [{type: preempt}, {type: preempt}, {type: bind, pod: default/small, devices: {x/gpu: [1]}}]
  - events: [{type: DELETED, object: *busy}]
    expect: [{type: bind, pod: default/m0, devices: {x/gpu: [0]}}, {type: bind, devices: {x/gpu: [1]}}]

- name: A gang's shares are arranged so that all fit
  config: *numbered
  steps:
  - events:
    - *two
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 4}}
    - {kind: Pod, metadata: {name: a, labels: *of-g}, spec: *s500}
    - {kind: Pod, metadata: {name: b, labels: *of-g}, spec: *s400}
    - {kind: Pod, metadata: {name: c, labels: *of-g}, spec: *s600}
    - {kind: Pod, metadata: {name: d, labels: *of-g}, spec: *s500}
    expect: [{devices: {x/gpu: [0]}}, {devices: {x/gpu: [1]}}, {devices: {x/gpu: [1]}}, {devices: {x/gpu: [0]}}]

- name: A share may not take the device that a holder waits for, and takes the other
  config: *with-holds
  steps:
  - events:
    - *ten
    - *two
    - {kind: Pod, metadata: {name: ending, annotations: *on0}, spec: {<<: *s600, nodeName: n1, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: lasting, annotations: *on1}, spec: {<<: *s300, nodeName: n1, restartPolicy: Always}}
    - {kind: Pod, metadata: {name: big}, spec: *whole}
    expect: [{type: unschedulable}]
  - {events: [*later], expect: [{type: hold, until: "2026-01-05T11:00:00Z"}]}
  - events:
    - {kind: Pod, metadata: {name: long}, spec: *s300}
    - {kind: Pod, metadata: {name: brief}, spec: {<<: *s300, activeDeadlineSeconds: 60}}
    expect: [{pod: default/long, devices: {x/gpu: [1]}}, {pod: default/brief, devices: {x/gpu: [0]}}]

- name: A share waits if only the holder's device has room for it now
  config: *with-holds
  steps:
  - events:
    - *ten
    - *two
    - {kind: Pod, metadata: {name: second, annotations: *on0}, spec: {<<: *s600, nodeName: n1, activeDeadlineSeconds: 3600}}
    - &first {kind: Pod, metadata: {name: first, annotations: *on1}, spec: {<<: *s700, nodeName: n1, activeDeadlineSeconds: 1800}}
    - {kind: Pod, metadata: {name: lasting, annotations: *on1}, spec: {<<: *s300, nodeName: n1, restartPolicy: Always}}
    - {kind: Pod, metadata: {name: big}, spec: *whole}
    expect: [{type: unschedulable}]
  - {events: [*later], expect: [{type: hold}]}
  - events: [{kind: Pod, metadata: {name: small}, spec: *s300}]
    expect: [{type: unschedulable, reasons: {node(s) were held for a waiting pod: 1}}]
  - {events: [{type: DELETED, object: *first}], expect: [{pod: default/small, devices: {x/gpu: [1]}}]}

- name: A queue counts a share as its fraction
  config: *numbered
  steps:
  - events:
    - *two
    - {kind: Queue, metadata: {name: q}, spec: {limit: {x/gpu: "1"}}}
    - {kind: Pod, metadata: {name: a, labels: &in-q {moorage/queue: q}}, spec: *s600}
    - {kind: Pod, metadata: {name: b, labels: *in-q}, spec: *s600}
    - {kind: Pod, metadata: {name: c, labels: *in-q}, spec: *s400}
    expect:
    - {type: bind, pod: default/a}
    - {type: bind, pod: default/c}
    - {type: unschedulable, pod: default/b}

- name: A pool resource may come after its pods, and lowering it evicts nobody
  steps:
  - events: [*n1, &p {kind: Pod, metadata: {name: p}, spec: *seat}, {kind: Pod, metadata: {name: q}, spec: *seat}]
    expect: [{reasons: {Insufficient x/seat: 1}}, {type: unschedulable}]
  - {events: [*two-seats], expect: [{type: bind}, {type: bind}]}
  - events: [*one-seat, {kind: Pod, metadata: {name: r}, spec: *seat}]
    expect: [{type: unschedulable}]
  - {events: [{type: DELETED, object: *p}], expect: []}
  - {events: [*two-seats], expect: [{type: bind, pod: default/r}]}

- name: A gang takes all its licences or none
  steps:
  - events:
    - *n1
    - *two-seats
    - &holder {kind: Pod, metadata: {name: holder}, spec: {<<: *seat, nodeName: n1}}
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: a, labels: *of-g}, spec: *seat}
    - {kind: Pod, metadata: {name: b, labels: *of-g}, spec: *seat}
    expect: [{type: unschedulable}, {type: unschedulable}]
  - {events: [{type: DELETED, object: *holder}], expect: [{type: bind}, {type: bind}]}

- name: A licence that is reserved is kept from others while the second victim leaves
  steps:
  - events:
    - *n1
    - *n2
    - *two-seats
    - &h1 {kind: Pod, metadata: {name: h1}, spec: {<<: *seat, nodeName: n1}}
    - &h2 {kind: Pod, metadata: {name: h2}, spec: {<<: *seat, nodeName: n2}}
    - {kind: Pod, metadata: {name: low}, spec: *seat}
    - {kind: Pod, metadata: {name: urgent}, spec: {<<: *seats, priority: 9}}
    expect: [{type: preempt, victims: [default/h1, default/h2]}, {type: unschedulable}]
  - {events: [{type: DELETED, object: *h1}], expect: []}
  - {events: [{type: DELETED, object: *h2}], expect: [{type: bind, pod: default/urgent}]}

- name: Only a critical pod takes a licence from a non-preemptible one
  steps:
  - events:
    - *n1
    - *one-seat
    - {kind: Pod, metadata: {name: h, annotations: {moorage/preemption-policy: NonPreemptible}}, spec: {<<: *seat, nodeName: n1}}
    - {kind: Pod, metadata: {name: urgent}, spec: {<<: *seat, priority: 9}}
    expect: [{type: unschedulable}]
  - events: [{kind: Pod, metadata: {name: critical}, spec: {<<: *seat, priority: 2000000000}}]
    expect: [{type: preempt, victims: [default/h]}]

- name: A hold keeps licences as they are given back
  config: {holds: {after: 10m}}
  steps:
  - events:
    - *ten
    - *n1
    - *two-seats
    - &running {kind: Pod, metadata: {name: running}, spec: {<<: *seat, nodeName: n1, activeDeadlineSeconds: 3600}}
    - {kind: Pod, metadata: {name: big}, spec: *seats}
    expect: [{type: unschedulable}]
  - {events: [*later], expect: [{type: hold, until: "2026-01-05T11:00:00Z"}]}
  - {events: [{kind: Pod, metadata: {name: small}, spec: *seat}], expect: [{type: unschedulable}]}
  - {events: [{type: DELETED, object: *running}], expect: [{type: bind, pod: default/big}]}

- name: A queue reclaims its share of the licences
  steps:
  - events:
    - *n1
    - *two-seats
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {x/seat: "1"}}}
    - {kind: Queue, metadata: {name: b}, spec: {guarantee: {x/seat: "1"}}}
    - {kind: Pod, metadata: {name: a0, labels: {moorage/queue: a}}, spec: *seat}
    - {kind: Pod, metadata: {name: a1, labels: {moorage/queue: a}}, spec: *seat}
    expect: [{type: bind}, {type: bind}]
  - events: [{kind: Pod, metadata: {name: b0, labels: {moorage/queue: b}}, spec: *seat}]
    expect: [{type: preempt, victims: [default/a1]}]
    queues: {a: {entitlement: {x/seat: 1}}, b: {entitlement: {x/seat: 1}}}

- name: A queued pod still preempts once a pod just like it has a reservation
  config: *numbered
  steps:
  - events:
    - *two
    - {kind: Queue, metadata: {name: b}}
    - {kind: Queue, metadata: {name: a}, spec: {guarantee: {x/gpu: "2"}}}
    - &outside {kind: Pod, metadata: {name: outside}, spec: {nodeName: n1, resources: {requests: {x/gpu: "2"}}}}
    - {kind: Pod, metadata: {name: a0, labels: {moorage/queue: a}}, spec: *whole}
    - {kind: Pod, metadata: {name: a1, labels: {moorage/queue: a}}, spec: *whole}
    expect: [{type: unschedulable}, {type: unschedulable}]
  - events:
    - {type: DELETED, object: *outside}
    - {kind: Pod, metadata: {name: b0, labels: {moorage/queue: b}}, spec: {<<: *s600, nodeName: n1}}
    - {kind: Pod, metadata: {name: b1, labels: {moorage/queue: b}}, spec: {<<: *s600, nodeName: n1}}
    expect: [{type: preempt, pod: default/a0}, {type: preempt, pod: default/a1}]

- name: A bare report may say which devices the pod has
  config: *numbered
  steps:
  - {events: [{kind: Pod, metadata: {name: a}, spec: *whole}], expect: [{type: unschedulable}]}
  - events:
    - *two
    - {kind: Pod, metadata: {name: a, annotations: *on1}, spec: {nodeName: n1}}
    - {kind: Pod, metadata: {name: b}, spec: *whole}
    expect: [{type: bind, devices: {x/gpu: [0]}}]

- name: A gang reserves no leaving licence for members that may not preempt
  steps:
  - events:
    - *n1
    - *n2
    - {kind: PoolResource, metadata: {name: x/seat}, spec: {capacity: 3}}
    - {kind: Pod, metadata: {name: h}, spec: {nodeName: n1, resources: {requests: {x/seat: "3"}}}}
    - {kind: Pod, metadata: {name: urgent}, spec: {<<: *seat, priority: 9}}
    expect: [{type: preempt, victims: [default/h]}]
  - events:
    - {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
    - {kind: Pod, metadata: {name: a, labels: *of-g}, spec: {<<: *seat, priority: 5, preemptionPolicy: Never}}
    - {kind: Pod, metadata: {name: b, labels: *of-g}, spec: {priority: 5, nodeSelector: {kubernetes.io/hostname: n2}}}
    expect: [{type: unschedulable}, {type: unschedulable}]

- name: Holders of shares take devices that leave room for the later ones
  config: *numbered
  steps:
  - events:
    - *two
    - &big {kind: Pod, metadata: {name: big}, spec: {nodeName: n1, resources: {requests: {x/gpu: "2"}}}}
    - {kind: Pod, metadata: {name: a}, spec: {<<: *s400, priority: 5}}
    - {kind: Pod, metadata: {name: b}, spec: {<<: *s500, priority: 5}}
    - {kind: Pod, metadata: {name: c}, spec: {<<: *s500, priority: 5}}
    - {kind: Pod, metadata: {name: d}, spec: {<<: *s600, priority: 5}}
    expect: [{type: preempt}, {type: preempt}, {type: preempt}, {type: preempt}]
  - events: [{type: DELETED, object: *big}]
    expect: [{devices: {x/gpu: [0]}}, {devices: {x/gpu: [1]}}, {devices: {x/gpu: [1]}}, {devices: {x/gpu: [0]}}]

- name: A holder waits for its own victim, and leaves the device that was cleared for another
  config: *numbered
  steps:
  - &both-preempt
    events:
    - *two
    - &v0 {kind: Pod, metadata: {name: v0, annotations: *on0}, spec: {<<: *whole, nodeName: n1, priority: 1}}
    - {kind: Pod, metadata: {name: kept, annotations: *on1}, spec: {<<: *s500, nodeName: n1, priority: 9}}
    - &v1 {kind: Pod, metadata: {name: v1, annotations: *on1}, spec: {<<: *s500, nodeName: n1}}
    - {kind: Pod, metadata: {name: share}, spec: {<<: *s500, priority: 5}}
    - {kind: Pod, metadata: {name: whole}, spec: {<<: *whole, priority: 5}}
    expect: [{type: preempt, victims: [default/v1]}, {type: preempt, victims: [default/v0]}]
  - {events: [{type: DELETED, object: *v0}], expect: []}
  - {events: [{type: DELETED, object: *v1}], expect: [{devices: {x/gpu: [1]}}, {devices: {x/gpu: [0]}}]}

- name: A holder that waits for its own device takes one on another node
  config: *numbered
  steps:
  - *both-preempt
  - {events: [{type: DELETED, object: *v0}], expect: []}
  - events: [{kind: Node, metadata: {name: n2}, status: {allocatable: {x/gpu: "1"}}}]
    expect: [{type: bind, pod: default/share, node: n2}, {type: bind, pod: default/whole, node: n1}]

- name: A late answer to a bind that is superseded moves no device
  config: *numbered
  steps:
  - {events: [*two, {kind: Pod, metadata: {name: a}, spec: *whole}], expect: [{seq: 1, node: n1}]}
  - events:
    - {kind: Node, metadata: {name: n2}, status: {allocatable: {x/gpu: "2"}}}
    - {kind: Pod, metadata: {name: a, annotations: *on1}, spec: {nodeName: n2}}
    - {type: MODIFIED, seq: 1, object: {kind: Pod, metadata: {name: a, annotations: *on0}, spec: {nodeName: n1}}}
    - {type: MODIFIED, seq: 1, object: {kind: Pod, metadata: {name: a, annotations: *on0}, spec: {<<: *whole, nodeName: n1}}}
    - {kind: Pod, metadata: {name: b}, spec: {<<: *whole, nodeSelector: {kubernetes.io/hostname: n2}}}
    expect: [{node: n2, devices: {x/gpu: [0]}}]

- name: A pod that grows keeps the device that it has
  config: *numbered
  steps:
  - events:
    - {kind: Node, metadata: {name: n1}, status: {allocatable: {x/gpu: "3"}}}
    - {kind: Pod, metadata: {name: a, annotations: {moorage/devices: '{"x/gpu": [2]}'}}, spec: {<<: *whole, nodeName: n1}}
    - {kind: Pod, metadata: {name: a}, spec: {nodeName: n1, resources: {requests: {x/gpu: "2"}}}}
    - {kind: Pod, metadata: {name: b}, spec: *whole}
    expect: [{devices: {x/gpu: [1]}}]

- name: A critical pod evicts as few non-preemptible pods as will do while a licence is being given back
  steps:
  - events:
    - *n1
    - *n2
    - *two-seats
    - {kind: Pod, metadata: {name: h}, spec: {<<: *seats, nodeName: n2}}
    - {kind: Pod, metadata: {name: urgent}, spec: {<<: *seat, priority: 9}}
    - {kind: Pod, metadata: {name: large, annotations: &safe {moorage/preemption-policy: NonPreemptible}}, spec: {nodeName: n1, priority: 2, resources: {requests: {cpu: "2"}}}}
    - {kind: Pod, metadata: {name: s0, annotations: *safe}, spec: {nodeName: n1, resources: {requests: {cpu: "1"}}}}
    - {kind: Pod, metadata: {name: s1, annotations: *safe}, spec: {nodeName: n1, resources: {requests: {cpu: "1"}}}}
    expect: [{type: preempt, victims: [default/h]}]
  - events:
    - kind: Pod
      metadata: {name: critical}
      spec: {priority: 2000000000, nodeSelector: {kubernetes.io/hostname: n1}, resources: {requests: {cpu: "2", x/seat: "1"}}}
    expect: [{type: preempt, victims: [default/large]}]
