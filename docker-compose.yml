# One machine's worth of the Kafka deployment. docs/deployment.md says how to start it.
name: greenflag

x-service: &service
  image: greenflag
  build: .
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    kafka: { condition: service_healthy }
  environment: &environment
    GREENFLAG_KAFKA: kafka:9092
    GREENFLAG_LISTEN: 0.0.0.0:8470

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9094"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: INSIDE://:9092,CONTROLLER://:9093,HOST://:9094
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 15s
      retries: 10

  intake: { <<: *service, command: [serve, intake] }
  clusterer: { <<: *service, command: [serve, clusterer] }
  gate: { <<: *service, command: [serve, gate] }
  bisector: { <<: *service, command: [serve, bisector] }
  scheduler: { <<: *service, command: [serve, scheduler] }
  racer: { <<: *service, command: [serve, racer] }

  notifier:
    <<: *service
    command: [serve, notifier, --notify, /etc/greenflag/notify.toml]
    volumes: ["./deploy/notify.toml:/etc/greenflag/notify.toml:ro"]

  web:
    <<: *service
    command: [serve, web, --tokens, /etc/greenflag/tokens.toml, --index, /data]
    ports: ["127.0.0.1:8470:8470"]
    volumes:
      - index:/data
      - ./deploy/tokens.toml:/etc/greenflag/tokens.toml:ro
      - ./deploy/tls:/etc/greenflag/tls:ro
    environment:
      <<: *environment
      # The port is published on loopback only. Before publishing it further, set GREENFLAG_TLS=1.
      GREENFLAG_ALLOW_PLAIN_HTTP: "true"
      GREENFLAG_TLS_CERT: ${GREENFLAG_TLS:+/etc/greenflag/tls/tls.crt}
      GREENFLAG_TLS_KEY: ${GREENFLAG_TLS:+/etc/greenflag/tls/tls.key}
      ADMIN_TOKEN: &token "${GREENFLAG_TOKEN:?choose one with: export GREENFLAG_TOKEN=$$(openssl rand -hex 24)}"

  fleet:
    <<: *service
    profiles: [demo]
    restart: on-failure:3
    command: [demo, --kafka, "kafka:9092"]
    depends_on: [web]
    environment: {}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./helm/files/rules.yml:/etc/prometheus/rules.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: *token
    volumes: ["./deploy/grafana:/etc/grafana/provisioning:ro"]

volumes:
  kafka:
  index:
