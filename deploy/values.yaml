# One release is one pool. docs/deploying.md has an example.
#
# A value that is marked "Secret" is {secret: NAME, key: KEY}, of a Secret in the release's
# namespace. It reaches the container as a file.

image:
  # Required. No image is published: build the Dockerfile, and push it to a registry of yours.
  repository: ""
  tag: ""  # the chart's appVersion, if empty
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

pool: default  # Releases that share a Kafka or a database need different ones.

kafka:
  servers: ""  # Required. host:port,host:port
  securityProtocol: PLAINTEXT  # or SSL, SASL_PLAINTEXT, SASL_SSL
  saslMechanism: PLAIN  # or SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER
  username: null  # the name itself, or a Secret
  password: {}  # Secret
  token: {}  # Secret, for OAUTHBEARER
  ca: {}  # Secret
  cert: {}  # Secret
  key: {}  # Secret
  keyPassword: {}  # Secret

db:
  url: ""  # Required. postgresql://USER@HOST/DATABASE, without the password
  password: {}  # Secret
  ca: {}  # Secret. Add sslmode=verify-full to the URL.
  cert: {}  # Secret
  key: {}  # Secret

# The scheduler's configuration: a mapping, or a file's text from --set-file. With null the pool
# keeps the one in its log, and {} means the defaults. A change replaces the service's pods.
# If it has `profiles`, one must have the adapter's schedulerName (for Nomad, moorage).
config: null

serve:
  replicas: 2  # a leader, and the rest stand by
  keep: ""  # Prune history that is older, such as 30d. If empty, nothing is ever deleted.
  accept: []  # tokens from the message of a stop
  # A copy uses one core, and memory in proportion to the pool. If you set a limit, allow twice
  # that memory: the leader prunes and fills tables in a child process with a state of its own.
  resources:
    requests: {cpu: "1", memory: 1Gi}
  env: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}  # if empty, the copies prefer different nodes and zones

adapter:
  kind: kubernetes  # or nomad; or none, if your own program sends the events
  kubernetes:
    schedulerName: moorage  # Each release in a cluster needs its own.
    crds: true  # false if another release or kubectl has installed kubernetes-crds.yaml
  nomad:
    address: ""  # Required for nomad. Give NOMAD_REGION and the like in `env`.
    token: {}  # Secret
    ca: {}  # Secret
    cert: {}  # Secret
    key: {}  # Secret
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  env: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001  # the secrets' files are readable by this group
  seccompProfile: {type: RuntimeDefault}

monitoring:
  # These two need the Prometheus Operator. Its Prometheus usually selects them by `labels`.
  serviceMonitor: false
  rules: false
  labels: {}
  # A ConfigMap for Grafana's sidecar. One serves all pools.
  dashboard: false
  dashboardLabels: {grafana_dashboard: "1"}
