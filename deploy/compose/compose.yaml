# The whole loop on generated reviews. In this folder: DRIFTWARDEN_TOKEN=choose-one docker compose up --build
name: driftwarden

x-driftwarden: &driftwarden
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.2.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 15s
      timeout: 15s
      retries: 10

  producer:
    <<: *driftwarden
    entrypoint: [tini, --, python, /demo/produce.py, "kafka:9092", reviews]
    volumes: ["./produce.py:/demo/produce.py:ro"]
    depends_on:
      kafka: {condition: service_healthy}

  driftwarden:
    <<: *driftwarden
    restart: unless-stopped
    environment:
      DRIFTWARDEN_TOKEN: ${DRIFTWARDEN_TOKEN:?choose a password for the report and for Grafana}
    volumes: ["./config.yaml:/etc/driftwarden/config.yaml:ro", "driftwarden:/var/lib/driftwarden"]
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      producer: {condition: service_started}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_SECURITY_ADMIN_PASSWORD: ${DRIFTWARDEN_TOKEN:?choose a password for the report and for Grafana}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/driftwarden/overview.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes: ["../grafana/provisioning:/etc/grafana/provisioning:ro"]
    ports: ["127.0.0.1:3000:3000"]

volumes:
  kafka:
  driftwarden:
