{{/*
The pod of the service or of the adapter. It takes:
  root, component
  values      .Values.serve or .Values.adapter
  args, env   a variable that is empty is left out
  files       {secret, key} by the variable that names the file
  http        the variable of its address
  config      the text of the scheduler's configuration, if any
  account     its ServiceAccount, if it needs the API server
  affinity    for when the values give none
*/}}
{{- define "moorage.pod" -}}
{{- $all := .root.Values }}
{{- $kafka := $all.kafka }}
{{- $env := merge .env (dict
  "MOORAGE_POOL" $all.pool
  "MOORAGE_KAFKA" (required "Set kafka.servers, such as kafka-1:9092,kafka-2:9092." $kafka.servers)
  "MOORAGE_KAFKA_SECURITY_PROTOCOL" $kafka.securityProtocol
  "MOORAGE_KAFKA_SASL_MECHANISM" $kafka.saslMechanism) }}
{{- if kindIs "string" $kafka.username }}
{{- $_ := set $env "MOORAGE_KAFKA_USERNAME" $kafka.username }}
{{- else }}
{{- $_ := set .files "MOORAGE_KAFKA_USERNAME_FILE" $kafka.username }}
{{- end }}
{{- $files := dict }}
{{- range $variable, $source := merge .files (dict
  "MOORAGE_KAFKA_PASSWORD_FILE" $kafka.password
  "MOORAGE_KAFKA_TOKEN_FILE" $kafka.token
  "MOORAGE_KAFKA_CA_FILE" $kafka.ca
  "MOORAGE_KAFKA_CERT_FILE" $kafka.cert
  "MOORAGE_KAFKA_KEY_FILE" $kafka.key
  "MOORAGE_KAFKA_KEY_PASSWORD_FILE" $kafka.keyPassword) }}
{{- if $source }}
{{- $_ := set $files $variable $source }}
{{- $_ := set $env $variable (printf "/run/moorage/secrets/%s" $variable) }}
{{- end }}
{{- end }}
{{- /* Moorage may evict other schedulers' pods, and would otherwise choose its own. */}}
{{- $annotations := dict "moorage/preemption-policy" "NonPreemptiblePreemptNever" }}
{{- /* Not a ConfigMap, which an upgrade changes or deletes while the old copies still need it. */}}
{{- with .config }}
{{- $_ := set $annotations "moorage/config" . }}
{{- $_ := set $env "MOORAGE_CONFIG" "/run/moorage/config/config.yaml" }}
{{- end -}}
metadata:
  labels:
    {{- include "moorage.selector" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
    {{- with .values.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations: {{- merge (dict) .values.podAnnotations $annotations | toYaml | nindent 4 }}
spec:
  {{- with .account }}
  serviceAccountName: {{ . }}
  {{- end }}
  automountServiceAccountToken: {{ not (empty .account) }}
  # A Service named moorage-kafka would otherwise set MOORAGE_KAFKA_* variables.
  enableServiceLinks: false
  # A leader drains for at most 10 s.
  terminationGracePeriodSeconds: 20
  securityContext: {{- toYaml $all.podSecurityContext | nindent 4 }}
  {{- with $all.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $field, $value := merge (pick .values "priorityClassName" "nodeSelector" "tolerations") (dict "affinity" (.values.affinity | default .affinity)) }}
  {{- if $value }}
  {{ $field }}: {{- toYaml $value | nindent 4 }}
  {{- end }}
  {{- end }}
  containers:
    - name: {{ .component }}
      {{- $repository := required "Set image.repository. No image is published: build the Dockerfile, and push it to a registry of yours." $all.image.repository }}
      image: {{ printf "%s:%s" $repository ($all.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $all.image.pullPolicy }}
      args: {{ toJson .args }}
      env:
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        # Unlike 0.0.0.0, this is right in an IPv6 cluster too.
        - {name: {{ .http }}, value: "[$(POD_IP)]:8480"}
        {{- range $name, $value := $env }}
        {{- if $value }}
        - {name: {{ $name }}, value: {{ quote $value }}}
        {{- end }}
        {{- end }}
        {{- with .values.env }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        - {name: http, containerPort: 8480}
      # The service listens only once it has migrated the tables, which can take an hour.
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 1800
      # Not /readyz: a restart mends no outage of Kafka or the database, and throws the state away.
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 2
      # The last line says why it stopped.
      terminationMessagePolicy: FallbackToLogsOnError
      resources: {{- toYaml .values.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
  {{- if or $files .config }}
      volumeMounts:
        {{- if $files }}
        - {name: secrets, mountPath: /run/moorage/secrets, readOnly: true}
        {{- end }}
        {{- if .config }}
        - {name: config, mountPath: /run/moorage/config, readOnly: true}
        {{- end }}
  volumes:
    {{- if $files }}
    - name: secrets
      projected:
        defaultMode: 288  # 0440
        sources:
          {{- range $variable, $source := $files }}
          - secret:
              name: {{ quote $source.secret }}
              items: [{key: {{ quote $source.key }}, path: {{ $variable }}}]
          {{- end }}
    {{- end }}
    {{- if .config }}
    - name: config
      downwardAPI:
        items:
          - path: config.yaml
            fieldRef: {fieldPath: "metadata.annotations['moorage/config']"}
    {{- end }}
  {{- end }}
{{- end }}
