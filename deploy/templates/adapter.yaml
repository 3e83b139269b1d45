{{- $adapter := .Values.adapter }}
{{- if ne $adapter.kind "none" }}
{{- $name := include "moorage.name" . }}
{{- $pod := dict
  "root" .
  "component" "adapter"
  "values" $adapter
  "args" (list "adapter" $adapter.kind)
  "http" "MOORAGE_ADAPTER_HTTP" }}
{{- $schedulerName := ternary $adapter.kubernetes.schedulerName "moorage" (eq $adapter.kind "kubernetes") }}
{{- include "moorage.requireProfile" (dict "root" . "name" $schedulerName) }}
{{- if eq $adapter.kind "kubernetes" }}
{{- $_ := set $pod "account" (printf "%s-kubernetes" $name) }}
{{- $_ := set $pod "env" (dict "MOORAGE_SCHEDULER_NAME" $schedulerName) }}
{{- $_ := set $pod "files" (dict) }}
{{- else }}
{{- $address := required "Set adapter.nomad.address, such as https://nomad:4646." $adapter.nomad.address }}
{{- $_ := set $pod "env" (dict "NOMAD_ADDR" $address) }}
{{- $_ := set $pod "files" (dict
  "NOMAD_TOKEN_FILE" $adapter.nomad.token
  "NOMAD_CACERT" $adapter.nomad.ca
  "NOMAD_CLIENT_CERT" $adapter.nomad.cert
  "NOMAD_CLIENT_KEY" $adapter.nomad.key) }}
{{- end }}
# A pool takes one adapter. A Deployment would start a second while the first is being deleted.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "moorage.metadata" (dict "root" . "name" (printf "%s-adapter" $name)) | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  # Otherwise an upgrade that mends a wrong setting would wait for the broken pod to be ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "moorage.selector" . | nindent 6 }}
      app.kubernetes.io/component: adapter
  template: {{- include "moorage.pod" $pod | nindent 4 }}
{{- end }}
