# A configuration that fills nodes one after another, where the default spreads the load. Try
#
#   moorage run examples/manifests.yaml --config examples/bin-packing.yaml
#   moorage replay --db demo.db --config examples/bin-packing.yaml
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
    plugins:
      score:
        # Both of these pull pods apart. Required spreading is a filter, and still holds.
        disabled:
          - name: NodeResourcesBalancedAllocation
          - name: PodTopologySpread
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
            resources:
              - {name: cpu, weight: 1}
              - {name: memory, weight: 1}
