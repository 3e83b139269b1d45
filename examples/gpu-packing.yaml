# A configuration that fills a pool's GPUs as tightly as it can: see docs/packing.md.
devices:
  numbered: [nvidia.com/gpu]
profiles:
  - schedulerName: default-scheduler
    plugins:
      score:
        enabled:
          - name: Fragmentation
        # These two spread the load, which leaves a little free on many nodes.
        disabled:
          - name: NodeResourcesFit
          - name: NodeResourcesBalancedAllocation
    # Replicas are spread only if they ask to be.
    pluginConfig:
      - name: PodTopologySpread
        args: {defaultingType: List}
