{{- if eq .Values.adapter.kind "kubernetes" }}
{{- $account := printf "%s-kubernetes" (include "moorage.name" .) }}
{{- /* So Helm refuses a second release with this schedulerName, which would bind the same pods. */}}
{{- $role := printf "moorage:schedulerName:%s" .Values.adapter.kubernetes.schedulerName }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "moorage.metadata" (dict "root" . "name" $account) | nindent 2 }}
{{- range .Files.Get "kubernetes-rbac.yaml" | splitList "\n---" }}
{{- $object := fromYaml . }}
{{- if eq $object.kind "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
rules: {{- toYaml $object.rules | nindent 2 }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- if .Values.adapter.kubernetes.crds }}
{{- /* Helm never upgrades what is in crds/. Deleting a definition would delete every queue. */}}
{{- range .Files.Get "kubernetes-crds.yaml" | splitList "\n---" }}
{{- $definition := fromYaml . }}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
{{- end }}
