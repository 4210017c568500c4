{{- $kafka := .Values.kafka }}
{{- range $name, $service := .Values.services }}
{{- $hasTls := and (eq $name "web") (not $.Values.allowPlainHttp) }}
{{- $hasIndexClaim := and (eq $name "web") $.Values.index.persistent }}
{{- $secrets := dict "kafka" $kafka.tlsSecret "tls" (ternary $.Values.tlsSecret "" $hasTls) "tokens" (ternary $.Values.tokensSecret "" (eq $name "web")) "notify" (ternary $.Values.notifySecret "" (eq $name "notifier")) }}
{{- $selector := printf "%s\napp.kubernetes.io/component: %s" (include "greenflag.selector" $) $name }}
---
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $hasIndexClaim }}
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- $selector | nindent 4 }}
spec:
  replicas: {{ $service.replicas }}
  {{- if $hasIndexClaim }}
  serviceName: {{ $.Release.Name }}-web
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: { name: index }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $.Values.index.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: { requests: { storage: {{ quote $.Values.index.size }} } }
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set variables such as GREENFLAG_KAFKA_PORT from the namespace's services.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $.Values.nodeSelector }}
      tolerations: {{ toJson $.Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      containers:
        - name: {{ $name }}
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          args:
            - serve
            - {{ $name }}
            - --json
            {{- if $secrets.tokens }}
            - --tokens=/etc/greenflag/tokens/tokens.toml
            {{- end }}
            {{- if eq $name "web" }}
            - --index=/var/lib/greenflag
            {{- if $hasTls }}
            - --tls-cert=/etc/greenflag/tls/tls.crt
            - --tls-key=/etc/greenflag/tls/tls.key
            {{- else }}
            - --allow-plain-http
            {{- end }}
            {{- end }}
            {{- if $secrets.notify }}
            - --notify=/etc/greenflag/notify/notify.toml
            {{- end }}
          env:
            - { name: GREENFLAG_LISTEN, value: "0.0.0.0:8470" }
            - { name: GREENFLAG_KAFKA, value: {{ quote $kafka.brokers }} }
            - { name: GREENFLAG_PREFIX, value: {{ quote $kafka.prefix }} }
            - { name: GREENFLAG_PARTITIONS, value: {{ quote $kafka.partitions }} }
            - { name: GREENFLAG_REPLICATION, value: {{ $kafka.replication | default "" | quote }} }
            - { name: GREENFLAG_TOPIC_CONFIG, value: {{ include "greenflag.lines" $kafka.topicConfig | trim | quote }} }
            {{- $options := $kafka.options }}
            {{- with $kafka.credentialsSecret }}
            {{- $options = merge (dict "sasl.username" "$(SASL_USERNAME)" "sasl.password" "$(SASL_PASSWORD)") $options }}
            - { name: SASL_USERNAME, valueFrom: { secretKeyRef: { name: {{ quote . }}, key: username } } }
            - { name: SASL_PASSWORD, valueFrom: { secretKeyRef: { name: {{ quote . }}, key: password } } }
            {{- end }}
            - { name: GREENFLAG_KAFKA_OPTION, value: {{ include "greenflag.lines" $options | trim | quote }} }
          ports:
            - { name: http, containerPort: 8470 }
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ ternary "HTTPS" "HTTP" $hasTls }} }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ ternary "HTTPS" "HTTP" $hasTls }} }
            periodSeconds: 5
          resources: {{ $service.resources | default $.Values.resources | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            {{- if eq $name "web" }}
            - { name: index, mountPath: /var/lib/greenflag }
            {{- end }}
            {{- range $volume, $secret := $secrets }}{{ if $secret }}
            - { name: {{ $volume }}, mountPath: /etc/greenflag/{{ $volume }}, readOnly: true }
            {{- end }}{{ end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        {{- if and (eq $name "web") (not $hasIndexClaim) }}
        - { name: index, emptyDir: {} }
        {{- end }}
        {{- range $volume, $secret := $secrets }}{{ if $secret }}
        - { name: {{ $volume }}, secret: { secretName: {{ quote $secret }} } }
        {{- end }}{{ end }}
{{- if gt (int $service.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
