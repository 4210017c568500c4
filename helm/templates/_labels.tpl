{{- define "greenflag.selector" -}}
app.kubernetes.io/name: greenflag
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "greenflag.lines" -}}
{{- range $key, $value := . }}{{ $key }}={{ if kindIs "float64" $value }}{{ toJson $value }}{{ else }}{{ $value }}{{ end }}
{{ end -}}
{{- end }}
