# More of what many producers do, and the edges of the rules for failures.
shapes:
- &has4 {allocatable: {cpu: "4"}}
- &n1 {kind: Node, metadata: {name: n1}, status: *has4}
- &n2 {kind: Node, metadata: {name: n2}, status: *has4}
- &cpu1 {resources: {requests: {cpu: "1"}}}
- &cpu2 {resources: {requests: {cpu: "2"}}}
- &cpu4 {resources: {requests: {cpu: "4"}}}
- &try1 {kind: Pod, metadata: {name: job, uid: try1}, spec: *cpu4}
- &try2 {kind: Pod, metadata: {name: job, uid: try2}, spec: *cpu4}
- &job {kind: Pod, metadata: {name: job}, spec: *cpu4}
- &next {kind: Pod, metadata: {name: next}, spec: *cpu4}
- &job-binds [{type: bind, pod: default/job}]
- &next-waits [{type: unschedulable, pod: default/next}]
- &in-g {scheduling.x-k8s.io/pod-group: g}
- &g2 {kind: PodGroup, metadata: {name: g}, spec: {minMember: 2}}
- &ten {type: BOOKMARK, time: "2026-01-05T10:00:00Z"}
# Three pods fail to start on n1, and go.
- &a {kind: Pod, metadata: {name: a}, spec: {<<: *cpu1, nodeName: n1}}
- &b {kind: Pod, metadata: {name: b}, spec: {<<: *cpu1, nodeName: n1}}
- &c {kind: Pod, metadata: {name: c}, spec: {<<: *cpu1, nodeName: n1}}
- &n1-is-suspect
  events:
  - *ten
  - *a
  - *b
  - *c
  - {type: BIND_FAILED, object: *a}
  - {type: BIND_FAILED, object: *b}
  - {type: BIND_FAILED, object: *c}
  - {type: DELETED, object: *a}
  - {type: DELETED, object: *b}
  - {type: DELETED, object: *c}
  expect: []

scenarios:
- name: A deletion that overtakes the submission ends the attempt
  steps:
  - {events: [*n1, {type: DELETED, object: *try1}, *try1, *try2], invalid: 1, expect: [{type: bind, uid: try2}]}

- name: A deletion without a uid ends the one that it removes
  steps:
  - {events: [*n1, *try1, {type: DELETED, object: *job}, *try1], invalid: 1, expect: []}

- name: A late deletion or failure leaves alone a retry that has no uid
  steps:
  - {events: [*n1, *try1], expect: *job-binds}
  - {events: [{<<: *try1, status: {phase: Failed}}, *job], expect: *job-binds}
  - events: [{type: DELETED, object: *try1}, {type: BIND_FAILED, object: {<<: *try1, spec: {nodeName: n1}}}, *next]
    expect: *next-waits

- name: A bad record of an ended attempt does not displace the live one either
  steps:
  - {events: [*n1, *n2, *try1, *try2], expect: [{type: bind, uid: try2, node: n1}]}
  - events: [{<<: *try1, spec: {<<: *cpu4, nodeName: n2, node_selector: {a: b}}}, *next]
    invalid: 1
    expect: [{type: bind, pod: default/next, node: n2}]

- name: A worker that says only Running frees no room, and brings no finished pod back
  steps:
  - {events: [*n1, *job], expect: *job-binds}
  - {events: [&running {kind: Pod, metadata: {name: job}, status: {phase: Running}}, *next], expect: *next-waits}
  - events: [{<<: *running, status: {phase: Succeeded}}, *running]
    expect: [{type: bind, pod: default/next}]

- name: A report moves the pod with its requests and its labels
  steps:
  - events: [*n1, *n2, {kind: Pod, metadata: {name: job, labels: *in-g}, spec: {<<: *cpu4, nodeName: n1}}, *g2]
    expect: []
  - events: [{kind: Pod, metadata: {name: job}, spec: {nodeName: n2}}, {<<: *next, metadata: {name: next, labels: *in-g}}]
    expect: [{type: bind, pod: default/next, node: n1}]

- name: A report with a mistake in it frees no room
  steps:
  - {events: [*n1, *job], expect: *job-binds}
  - {events: [{<<: *job, spec: {nodeName: n1, node_selector: {a: b}}}, *next], invalid: 1, expect: *next-waits}

- name: A running pod with its requests in the wrong place holds them
  steps:
  - {events: [*n1, {<<: *job, spec: {nodeName: n1, requests: {cpu: "4"}}}, *next], invalid: 1, expect: *next-waits}

- name: A member that has succeeded counts for its gang, and one that has failed does not
  steps:
  - events:
    - *n1
    - *g2
    - {kind: Pod, metadata: {name: failed, labels: *in-g}, status: {phase: Failed}}
    - {kind: Pod, metadata: {name: member, labels: *in-g}, spec: *cpu1}
    expect: [{type: unschedulable, pod: default/member}]
  - events: [{kind: Pod, metadata: {name: done, labels: *in-g}, status: {phase: Succeeded}}]
    expect: [{type: bind, pod: default/member}]

- name: A stray end does not keep the open sync from deleting
  steps:
  - {events: [*n1, *job], expect: *job-binds}
  - events: [{type: SYNC_BEGIN, id: b, kinds: [Pod]}, {type: SYNC_END}, {type: SYNC_ABORT, id: a}, *next, {type: SYNC_END, id: b}]
    invalid: 2
    expect: [{type: bind, pod: default/next}]

- name: A gang that cannot start counts as one, and evicts again once a member changes
  steps:
  - events:
    - *ten
    - *n1
    - *g2
    - &work {kind: Pod, metadata: {name: work}, spec: {<<: *cpu4, nodeName: n1}}
    - &m1 {kind: Pod, metadata: {name: m1, labels: *in-g}, spec: {<<: *cpu2, priority: 9}}
    - &m2 {kind: Pod, metadata: {name: m2, labels: *in-g}, spec: {<<: *cpu2, priority: 9}}
    expect: &evicts [{type: preempt, victims: [default/work]}, {type: preempt, victims: []}]
  - &starts {events: [{type: DELETED, object: *work}], expect: [{type: bind}, {type: bind}]}
  - &fails
    events:
    - {type: BIND_FAILED, object: {<<: *m1, spec: {nodeName: n1}}}
    - {type: BIND_FAILED, object: {<<: *m2, spec: {nodeName: n1}}}
    - *work
    expect: [{type: unschedulable}, {type: unschedulable}]
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:02:00Z"}], expect: *evicts}
  - *starts
  - *fails
  - {events: [{type: BOOKMARK, time: "2026-01-05T10:04:00Z"}], expect: *evicts}
  - *starts
  - *fails
  - {events: [{type: BOOKMARK, time: "2026-01-05T11:00:00Z"}], expect: []}
  - {events: [{<<: *m2, spec: {<<: *cpu1, priority: 9}}], expect: *evicts}

- name: One pod that fails three times makes no node suspect
  steps:
  - events: [*ten, *n1, *n2, *a, &a-fails {type: BIND_FAILED, object: *a}, *a, *a-fails, *a, *a-fails, {type: DELETED, object: *a}, *job]
    expect: [{type: bind, node: n1}]

- name: A preemption passes over a suspect node, though its victim matters less
  steps:
  - *n1-is-suspect
  - events:
    - *n1
    - *n2
    - {kind: Pod, metadata: {name: least}, spec: {<<: *cpu4, nodeName: n1}}
    - {kind: Pod, metadata: {name: more}, spec: {<<: *cpu4, nodeName: n2, priority: 5}}
    - {<<: *job, spec: {<<: *cpu4, priority: 9}}
    - {<<: *next, spec: {<<: *cpu4, priority: 4}}
    expect: [{type: preempt, pod: default/job, node: n2}, {type: preempt, pod: default/next, node: n1}]

- name: A pod takes free room on a suspect node rather than evict
  steps:
  - *n1-is-suspect
  - events: [*n1, *n2, {<<: *next, spec: {<<: *cpu4, nodeName: n2}}, {<<: *job, spec: {<<: *cpu4, priority: 9}}]
    expect: [{type: bind, pod: default/job, node: n1}]

- name: A pod waits for a victim that is leaving a suspect node rather than evict another
  steps:
  - events: [*n1, *work, {<<: *job, spec: {<<: *cpu2, priority: 9}}]
    expect: [{type: preempt, victims: [default/work]}]
  - *n1-is-suspect
  - events: [*n2, {kind: Pod, metadata: {name: other}, spec: {<<: *cpu4, nodeName: n2}}, {<<: *next, spec: {<<: *cpu2, priority: 9}}]
    expect: [{type: preempt, pod: default/next, node: n1, victims: []}]

- name: A preemptor leaves the suspect node that it reserved if another has room
  steps:
  - *n1-is-suspect
  - {events: [*n1, *work, {<<: *job, spec: {<<: *cpu4, priority: 9}}], expect: [{type: preempt, node: n1}]}
  - {events: [*n2, {type: DELETED, object: *work}], expect: [{type: bind, node: n2}]}

- name: A gang does not wait because one member avoided a suspect node
  steps:
  - *n1-is-suspect
  - events:
    - *n1
    - *n2
    - *g2
    - {kind: Pod, metadata: {name: free, labels: *in-g}, spec: *cpu4}
    - {kind: Pod, metadata: {name: picky, labels: *in-g}, spec: {<<: *cpu1, nodeSelector: {kubernetes.io/hostname: n2}}}
    expect: [{type: bind, pod: default/free, node: n1}, {type: bind, pod: default/picky, node: n2}]

- name: A uid that a sync left out ends when another takes its name
  steps:
  - {events: [*n1, *try1, {type: SYNC_BEGIN, kinds: [Pod]}, {type: SYNC_END}, *try2], expect: [{type: bind, uid: try2}]}
  - {events: [{kind: Pod, metadata: {name: job, uid: try1}, status: {phase: Failed}}, *next], invalid: 1, expect: *next-waits}

- name: No bare phase frees room, and a bare Running makes no pod
  steps:
  - {events: [*n1, *job], expect: *job-binds}
  - events:
    - {<<: *running, status: {phase: Pending}}
    - {<<: *running, status: {phase: Unknown}}
    - {<<: *running, metadata: {name: stranger}}
    - *next
    expect: *next-waits

- name: A late failure on the node of an earlier bind does not end the pod on its new one
  steps:
  - {events: [*n1, *n2, *job], expect: [{type: bind, seq: 1, node: n1}]}
  - {events: [{type: BIND_FAILED, object: &on-n1 {<<: *job, spec: {nodeName: n1}}}], expect: [{type: bind, node: n2}]}
  - events: [{type: MODIFIED, seq: 1, object: {<<: *on-n1, status: {phase: Failed}}}, {type: DELETED, object: *n1}, *next]
    expect: *next-waits
