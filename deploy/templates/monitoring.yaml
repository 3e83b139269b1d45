{{- $name := include "moorage.name" . }}
{{- $monitoring := .Values.monitoring }}
# It lists the pods for scraping, also those that are not ready. Nothing else connects to them.
apiVersion: v1
kind: Service
metadata: {{- include "moorage.metadata" (dict "root" . "name" $name) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "moorage.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8480, targetPort: http}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "moorage.metadata" (dict "root" . "name" $name "labels" $monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "moorage.selector" . | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: 15s}
{{- end }}
{{- if $monitoring.rules }}
{{- $mine := printf "namespace=%q, pool=%q" .Release.Namespace .Values.pool }}
{{- $text := .Files.Get "prometheus-rules.yaml" | replace `pool=~".+"` $mine }}
{{- /* This pool is known to have an adapter, even if that has never lived until a scrape. */}}
{{- if ne .Values.adapter.kind "none" }}
{{- $text = replace "last_over_time(moorage_adapter_synced" "last_over_time(moorage_leader" $text }}
{{- end }}
{{- $spec := fromYaml $text }}
{{- range $group := $spec.groups }}
{{- range $group.rules }}
{{- if and (eq .alert "MoorageNoStandby") (lt (int $.Values.serve.replicas) 2) }}
{{- $_ := set $group "rules" (without $group.rules .) }}
{{- end }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "moorage.metadata" (dict "root" . "name" $name "labels" $monitoring.labels) | nindent 2 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "moorage.metadata" (dict "root" . "name" (printf "%s-dashboard" $name) "labels" $monitoring.dashboardLabels) | nindent 2 }}
data:
  moorage.json: {{ .Files.Get "grafana-dashboard.json" | quote }}
{{- end }}
