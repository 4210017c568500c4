image:
  # Build it from the Dockerfile. The tag defaults to the chart's appVersion.
  repository: greenflag
  tag: ""
  pullSecrets: []

kafka:
  brokers: kafka:9092
  prefix: greenflag.
  # For the topics that have to be created. The services' state cannot change partitions later.
  partitions: 2
  # 0 is up to three copies.
  replication: 0
  topicConfig: {}
  # librdkafka properties, such as security.protocol: SASL_SSL.
  options: {}
  # A Secret with the keys username and password, for SASL.
  credentialsSecret: ""
  # A Secret that is mounted at /etc/greenflag/kafka, for ssl.ca.location and the like.
  tlsSecret: ""

# A Secret with the key tokens.toml. The web service does not start without it.
tokensSecret: greenflag-tokens
# A Secret of type kubernetes.io/tls, with which the web service serves HTTPS. It does not start without it.
tlsSecret: greenflag-tls
# Serves plain HTTP and needs no tlsSecret, for an ingress or a mesh that encrypts the tokens instead.
allowPlainHttp: false
# A Secret with the key notify.toml. Without it, alerts go only to their topic.
notifySecret: ""

# The scheduler's and the notifier's further replicas stand by. Each may also have its own resources.
services:
  intake: { replicas: 2 }
  clusterer: { replicas: 2 }
  gate: { replicas: 2 }
  bisector: { replicas: 1 }
  scheduler: { replicas: 2 }
  racer: { replicas: 1 }
  notifier: { replicas: 1 }
  web: { replicas: 2 }

# The dashboard's index keeps results for 90 days, and the topics for 30. Each web replica claims a volume for it.
index:
  # Without a volume, a new pod shows only what the topics still hold.
  persistent: true
  size: 20Gi
  # The cluster's default.
  storageClass: ""

resources:
  requests: { cpu: 50m, memory: 128Mi }
  limits: { memory: 2Gi }

nodeSelector: {}
tolerations: []

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  # Unless allowPlainHttp is set, it must speak HTTPS to the Service, which the chart tells ingress-nginx.
  # A proxy must allow requests of 32 MB that last 75 s, and pass the Host header on.
  annotations: {}

# These need the Prometheus operator.
serviceMonitor: { enabled: false, labels: {} }
alertRules: { enabled: false, labels: {} }
