# The account of `moorage adapter kubernetes`, with all that it needs and nothing more.
apiVersion: v1
kind: Namespace
metadata:
  name: moorage
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: moorage-adapter
  namespace: moorage
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: moorage-adapter
rules:
  # Following the cluster.
  - apiGroups: [""]
    resources:
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - services
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  # Queues, topologies, gangs and pool resources, of whichever of these the cluster has.
  - apiGroups: [moorage.internal]
    resources: [localqueues, podgroups, poolresources, queues, topologies]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.run.ai, scheduling.volcano.sh]
    resources: [podgroups, queues]
    verbs: [list, watch]
  - apiGroups: [kai.scheduler]
    resources: [topologies]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, cohorts, localqueues, topologies]
    verbs: [list, watch]
  # Binding and evicting.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  # Victims are deleted, unless the pool has `budgets: strict`. With that, this rule can go.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # Settling claims that wait for their first consumer.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, patch]
  # Allocating and reserving resource claims. Kubernetes asks for `binding` from 1.36 on.
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims]
    verbs: [get]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaims/binding, resourceclaims/status]
    verbs: [update]
  # Saying why a pod waits.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: moorage-adapter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: moorage-adapter
subjects:
  - kind: ServiceAccount
    name: moorage-adapter
    namespace: moorage
