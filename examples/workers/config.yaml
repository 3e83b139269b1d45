# Each bind then names its GPUs, and jobs may share one.
devices: {numbered: [nvidia.com/gpu]}
