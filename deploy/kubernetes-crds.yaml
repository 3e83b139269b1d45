# Moorage's own kinds, as docs/kubernetes.md lists them, under the apiVersion moorage.internal/v1.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.moorage.internal
spec:
  group: moorage.internal
  scope: Cluster
  names: {kind: Queue, plural: queues}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parent}
        - {name: Guarantee, type: string, jsonPath: .spec.guarantee}
        - {name: Limit, type: string, jsonPath: .spec.limit}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                parent: {type: string}
                weight: {type: integer, format: int32, minimum: 1}
                guarantee: &amounts
                  type: object
                  additionalProperties: {x-kubernetes-int-or-string: true}
                limit: *amounts
                minRuntime:
                  type: string
                  minLength: 2
                  pattern: "^([0-9]+d)?([0-9]+h)?([0-9]+m)?([0-9]+s)?$"
                cohort: {type: boolean}
                inCohort: {type: boolean}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: localqueues.moorage.internal
spec:
  group: moorage.internal
  scope: Namespaced
  names: {kind: LocalQueue, plural: localqueues}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [clusterQueue]
              properties:
                clusterQueue: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topologies.moorage.internal
spec:
  group: moorage.internal
  scope: Cluster
  names: {kind: Topology, plural: topologies}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                levels:
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required: [nodeLabel]
                    properties:
                      nodeLabel: {type: string, minLength: 1}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.moorage.internal
spec:
  group: moorage.internal
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Minimum, type: integer, jsonPath: .spec.minMember}
        - {name: Queue, type: string, jsonPath: .spec.queue}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [minMember]
              properties:
                minMember: {type: integer, format: int32, minimum: 0}
                queue: {type: string}
                disruptionMode:
                  type: object
                  maxProperties: 1
                  properties:
                    all: {type: object}
                    single: {type: object}
                topology:
                  type: object
                  properties:
                    required: {type: string}
                    preferred: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: poolresources.moorage.internal
spec:
  group: moorage.internal
  scope: Cluster
  names: {kind: PoolResource, plural: poolresources}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Resource, type: string, jsonPath: .spec.resourceName}
        - {name: Capacity, type: string, jsonPath: .spec.capacity}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [resourceName, capacity]
              properties:
                # An object's own name cannot have a "/".
                resourceName:
                  type: string
                  maxLength: 317
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: cannot be changed; make another PoolResource
                    # A kubelet fails a pod that asks for any other resource that its node lacks.
                    - rule: self.contains('/') && !self.contains('kubernetes.io/')
                      message: name an extended resource, such as example.com/licence
                capacity: {x-kubernetes-int-or-string: true}
