# Moorage with one Kafka broker and one Postgres, for trying it out on one machine.
name: moorage

services:
  kafka:
    image: apache/kafka:4.2.0
    environment:
      CLUSTER_ID: TW9vcmFnZUNvbXBvc2UwMQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Containers reach the broker as kafka:29092, and the host as 127.0.0.1:9092.
      KAFKA_LISTENERS: INSIDE://:29092,HOST://:9092,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:29092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:29092", --list]
      interval: 10s
      timeout: 20s
      start_period: 60s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: moorage
      POSTGRES_PASSWORD: ${MOORAGE_DB_PASSWORD:-moorage}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first, temporary server listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, moorage]
      interval: 5s
      timeout: 5s
      start_period: 30s

  moorage:
    build: .
    environment:
      MOORAGE_KAFKA: kafka:29092
      MOORAGE_DB: postgresql://moorage@postgres/moorage
      MOORAGE_DB_PASSWORD: ${MOORAGE_DB_PASSWORD:-moorage}
    ports:
      - 127.0.0.1:8480:8480
    depends_on:
      kafka:
        condition: service_healthy
      postgres:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 15s

volumes:
  kafka:
  postgres:
