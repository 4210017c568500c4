apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- include "greenflag.selector" . | nindent 4 }}
spec:
  selector: {{- include "greenflag.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - { name: http, port: 8470, targetPort: http, appProtocol: {{ ternary "http" "https" .Values.allowPlainHttp }} }
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $.Release.Name }}
  {{- $protocol := dict "nginx.ingress.kubernetes.io/backend-protocol" (ternary "HTTP" "HTTPS" $.Values.allowPlainHttp) }}
  annotations: {{ merge (dict) .annotations $protocol | toJson }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ required "ingress.host is needed" .host | quote }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ $.Release.Name }}-web, port: { name: http } }
{{- end }}
{{- end }}
