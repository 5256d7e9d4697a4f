# A whole deployment on one host. See docs/operating/operations.md.
name: shardboard

x-redis: &redis
  image: redis:8
  restart: unless-stopped
  # No snapshots: Redis is rebuilt from the ledger.
  command: >-
    redis-server --cluster-enabled yes --cluster-node-timeout 5000 --cluster-require-full-coverage no --save ""
  healthcheck: { test: [CMD, redis-cli, ping], interval: 2s, retries: 30 }

x-shardboard: &shardboard
  build: { context: .., dockerfile: deploy/Dockerfile }
  # The coordinators share one copy of each live match, in the second volume.
  volumes: ["keys:/var/lib/shardboard", "contests:/var/cache/shardboard"]
  environment:
    SHARDBOARD_REDIS_URL: redis://redis-1:6379
    SHARDBOARD_LEDGER_URL: postgresql://shardboard@postgres/shardboard
    SHARDBOARD_KEYS_FILE: /var/lib/shardboard/keys.json
    SHARDBOARD_CONTEST_DIR: /var/cache/shardboard
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}

x-coordinator: &coordinator
  <<: *shardboard
  restart: unless-stopped
  stop_grace_period: 20s
  networks: [default, stores]
  depends_on:
    postgres: { condition: service_healthy }
    redis-cluster: { condition: service_completed_successfully }

services:
  coordinator-1:
    <<: *coordinator
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401"]
  coordinator-2:
    <<: *coordinator
    ports: ["127.0.0.1:7410:7400", "127.0.0.1:7411:7401"]

  # See docs/guides/consume.md.
  consumer:
    build: { context: .., dockerfile: deploy/Dockerfile }
    profiles: [consume]
    restart: unless-stopped
    stop_grace_period: 20s
    depends_on: [coordinator-1]
    command: consume ${CONSUME:-} --address coordinator-1:7400 --metrics 0.0.0.0:7402
    environment:
      SHARDBOARD_API_KEY: ${CONSUMER_API_KEY:-}

  key:
    <<: *shardboard
    profiles: [tools]
    network_mode: none
    entrypoint: [shardboard, key]

  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [stores]
    volumes: ["ledger:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: shardboard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    healthcheck: { test: [CMD, pg_isready, --host=127.0.0.1], interval: 2s, retries: 30 }

  # The nodes remember each other by address, so the addresses are fixed. Each volume holds the node's
  # nodes.conf, without which a new container would not know its cluster.
  redis-1:
    <<: *redis
    volumes: ["redis-1:/data"]
    networks: { stores: { ipv4_address: 172.28.74.11 } }
  redis-2:
    <<: *redis
    volumes: ["redis-2:/data"]
    networks: { stores: { ipv4_address: 172.28.74.12 } }
  redis-3:
    <<: *redis
    volumes: ["redis-3:/data"]
    networks: { stores: { ipv4_address: 172.28.74.13 } }
  redis-4:
    <<: *redis
    volumes: ["redis-4:/data"]
    networks: { stores: { ipv4_address: 172.28.74.14 } }
  redis-5:
    <<: *redis
    volumes: ["redis-5:/data"]
    networks: { stores: { ipv4_address: 172.28.74.15 } }
  redis-6:
    <<: *redis
    volumes: ["redis-6:/data"]
    networks: { stores: { ipv4_address: 172.28.74.16 } }

  redis-cluster:
    image: redis:8
    networks: [stores]
    depends_on:
      redis-1: { condition: service_healthy }
      redis-2: { condition: service_healthy }
      redis-3: { condition: service_healthy }
      redis-4: { condition: service_healthy }
      redis-5: { condition: service_healthy }
      redis-6: { condition: service_healthy }
    entrypoint: [bash, -c]
    command:
      - >-
        redis-cli -h redis-1 cluster info | grep -q cluster_slots_assigned:16384 ||
        redis-cli --cluster create 172.28.74.1{1..6}:6379 --cluster-replicas 1 --cluster-yes

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "metrics:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./grafana:/etc/grafana/provisioning:ro"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}

networks:
  stores:
    internal: true
    ipam: { config: [{ subnet: 172.28.74.0/24, ip_range: 172.28.74.128/25 }] }

volumes:
  contests:
  keys:
  ledger:
  metrics:
  redis-1:
  redis-2:
  redis-3:
  redis-4:
  redis-5:
  redis-6:
