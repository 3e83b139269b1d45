{{/* A Service's name begins with a letter. A StatefulSet's, with "-adapter", may have 52 characters. */}}
{{- define "moorage.name" -}}
{{- $name := ternary .Release.Name (printf "%s-moorage" .Release.Name) (contains "moorage" .Release.Name) -}}
{{- if regexMatch "^[0-9]" $name -}}
{{- $name = printf "moorage-%s" .Release.Name -}}
{{- end -}}
{{- if gt (len $name) 44 -}}
{{- $name = printf "%s-%s" (trunc 35 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name | replace "." "-" -}}
{{- end }}

{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, the object's name and, optionally, further labels. */}}
{{- define "moorage.metadata" -}}
name: {{ .name }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "moorage.selector" .root | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  {{- with .labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- define "moorage.config" -}}
{{- if kindIs "string" .Values.config }}{{ .Values.config | default "{}" }}
{{- else if kindIs "map" .Values.config }}{{ toYaml .Values.config }}
{{- end }}
{{- end }}

{{/* Takes the root and the adapter's schedulerName. A pod with no profile would wait in silence. */}}
{{- define "moorage.requireProfile" -}}
{{- $names := list -}}
{{- $profiles := (include "moorage.config" .root | fromYaml).profiles -}}
{{- /* The service says best what is wrong with any other shape. */ -}}
{{- range ternary $profiles list (kindIs "slice" $profiles) -}}
{{- if kindIs "map" . -}}
{{- $names = append $names (.schedulerName | default "default-scheduler") -}}
{{- end -}}
{{- end -}}
{{- if and $names (not (has .name $names)) -}}
{{- fail (printf "config.profiles has only %s, so none of the adapter's pods would be placed. Give a profile `schedulerName: %s`." (join ", " $names) .name) -}}
{{- end -}}
{{- end }}

{{- define "moorage.db" -}}
{{- $url := required "Set db.url, such as postgresql://moorage@db/moorage." .Values.db.url -}}
{{- if not (regexMatch "^postgres(ql)?://|^ *[a-z_]+ *=" $url) -}}
{{- fail "db.url must name a Postgres, such as postgresql://moorage@db/moorage. The copies cannot share a SQLite file." -}}
{{- end -}}
{{- if regexMatch "://[^/@]*:[^/]*@|password *=" $url -}}
{{- fail "db.url has a password, which anyone who can read a pod would see. Put it in a Secret, and name that in db.password." -}}
{{- end -}}
{{- $url -}}
{{- end }}
