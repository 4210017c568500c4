{{- if .Values.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-metrics
  labels: {{- include "greenflag.selector" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  # A replica that is not ready has the metrics that say why.
  publishNotReadyAddresses: true
  selector: {{- include "greenflag.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 8470, targetPort: http }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.serviceMonitor.labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "greenflag.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: http
      # The operator would put the Service's name in place of each metric's own `service`.
      honorLabels: true
      relabelings:
        # The web service runs no task, and its metrics need a token. Only it serves TLS.
        - { action: drop, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], regex: web }
{{- end }}
{{- if .Values.alertRules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.alertRules.labels }}
spec: {{- .Files.Get "files/rules.yml" | nindent 2 }}
{{- end }}
