# The configuration for examples/sharing.yaml.

# Only GPUs are shared out. A queue may still have a limit on anything else.
sharing:
  resources: [nvidia.com/gpu]

# What has waited for 15 minutes has room kept for it, as the pods in its way end.
holds:
  after: 15m
