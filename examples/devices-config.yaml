# The configuration for examples/devices.yaml.

# Each bind says which GPUs the pod gets, and a pod may ask for a share of one.
devices:
  numbered: [nvidia.com/gpu]
