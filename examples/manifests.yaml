# Will these manifests fit this cluster?
#
#   moorage run examples/manifests.yaml
#
# For a real cluster, leave out the nodes below and list its own, with the pods that it runs:
#
#   kubectl get nodes,pods,priorityclasses,storageclasses -A -o json | moorage run - manifests/

apiVersion: v1
kind: NodeList
items:
  - metadata: {name: node-a, labels: {topology.kubernetes.io/zone: a}}
    status: &size
      allocatable: {cpu: 4, memory: 16Gi, pods: 110}
  - metadata: {name: node-b, labels: {topology.kubernetes.io/zone: b}}
    status: *size
  - metadata: {name: node-c, labels: {topology.kubernetes.io/zone: c}}
    status: *size
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: disks.example.com
volumeBindingMode: WaitForFirstConsumer
---
# A pod on each node: logs-ds-node-a, and so on.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: logs
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      containers:
        - name: collector
          image: example.com/logs:2
          resources:
            requests: {cpu: 100m, memory: 128Mi}
---
# db-0 and db-1, each with a claim of its own: data-db-0 and data-db-1.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 2
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: db
          image: example.com/db:16
          resources:
            requests: {cpu: 1, memory: 4Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# web-deploy-0 to web-deploy-2. They state no rule, and are spread over the nodes by default.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.com/web:7
          resources:
            requests: {cpu: 500m, memory: 512Mi}
---
# This fits only on a node that the others leave almost empty, as bin-packing.yaml does.
apiVersion: batch/v1
kind: Job
metadata:
  name: reindex
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: reindex
          image: example.com/reindex:1
          resources:
            requests: {cpu: 3500m, memory: 8Gi}
