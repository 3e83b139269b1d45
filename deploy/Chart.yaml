# This folder is the chart, so that it installs the very RBAC, CRDs, rules and dashboard that
# others apply by hand.
apiVersion: v2
name: moorage
description: A Moorage pool, with a standby and an adapter. It needs a Kafka and a Postgres.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
