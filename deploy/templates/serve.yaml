{{- $name := include "moorage.name" . }}
{{- $selector := merge (include "moorage.selector" . | fromYaml) (dict "app.kubernetes.io/component" "serve") }}
{{- $apart := list }}
{{- range $key, $weight := dict "kubernetes.io/hostname" 100 "topology.kubernetes.io/zone" 50 }}
{{- $term := dict "topologyKey" $key "labelSelector" (dict "matchLabels" $selector) }}
{{- $apart = append $apart (dict "weight" $weight "podAffinityTerm" $term) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "moorage.metadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  replicas: {{ .Values.serve.replicas }}
  # An old copy goes only once a new one has caught up with the log.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    {{- include "moorage.pod" (dict
      "root" .
      "component" "serve"
      "values" .Values.serve
      "args" (list "serve")
      "http" "MOORAGE_HTTP"
      "config" (include "moorage.config" .)
      "env" (dict
        "MOORAGE_DB" (include "moorage.db" .)
        "MOORAGE_KEEP" .Values.serve.keep
        "MOORAGE_ACCEPT" (join " " .Values.serve.accept))
      "files" (dict
        "MOORAGE_DB_PASSWORD_FILE" .Values.db.password
        "PGSSLROOTCERT" .Values.db.ca
        "PGSSLCERT" .Values.db.cert
        "PGSSLKEY" .Values.db.key)
      "affinity" (dict "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" $apart))
    ) | nindent 4 }}
{{- if gt (int .Values.serve.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "moorage.metadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  # While the database is down no copy is ready, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
