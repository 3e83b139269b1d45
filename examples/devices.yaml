# Numbered GPUs, a licence, and a resource claim. Run it with
#
#   moorage run examples/devices.yaml --config examples/devices-config.yaml --db devices.db

kind: Node
metadata: {name: gpu-1}
status: {allocatable: {cpu: 32, nvidia.com/gpu: 4}}
---
kind: Node
metadata: {name: fpga-1}
status: {allocatable: {cpu: 16}}
---
# Training takes two whole GPUs. The notebooks get a share of one each.
kind: Pod
metadata: {name: train}
spec: {resources: {requests: {cpu: 8, nvidia.com/gpu: 2}}}
---
kind: StatefulSet
metadata: {name: notebook}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: notebook}}
    spec: {resources: {requests: {cpu: 1, nvidia.com/gpu: 600m}}}
---
kind: Pod
metadata: {name: embed}
spec: {resources: {requests: {cpu: 1, nvidia.com/gpu: 250m}}}
---
# More than half a GPU is free by now, but not on one device.
kind: Pod
metadata: {name: infer}
spec: {resources: {requests: {cpu: 1, nvidia.com/gpu: 500m}}}
---
# The pool has one licence, which no node offers.
kind: PoolResource
metadata: {name: example.com/solver}
spec: {capacity: 1}
---
kind: StatefulSet
metadata: {name: solve}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: solve}}
    spec: {resources: {requests: {cpu: 2, example.com/solver: 1}}}
---
# A driver lists two unlike cards, and a claim chooses by what they have.
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: fpga-1}
spec:
  driver: fpga.example.com
  nodeName: fpga-1
  pool: {name: fpga-1, generation: 1, resourceSliceCount: 1}
  devices:
  - {name: card-0, capacity: {memory: {value: 8Gi}}}
  - {name: card-1, capacity: {memory: {value: 32Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: fpga}
spec:
  selectors:
  - cel: {expression: device.driver == "fpga.example.com"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: large-card}
spec:
  spec:
    devices:
      requests:
      - name: card
        exactly:
          deviceClassName: fpga
          selectors:
          - cel:
              expression: device.capacity["fpga.example.com"].memory.isGreaterThan(quantity("16Gi"))
---
kind: Pod
metadata: {name: encode}
spec:
  resources: {requests: {cpu: 1}}
  resourceClaims: [{name: card, resourceClaimTemplateName: large-card}]
