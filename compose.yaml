# Redis, standing workers of the pool `default`, and the inspector. The profile `seaweedfs` adds a store for
# sealed runs. See docs/reference/deployment.md.
#
#   export HORTUS_REDIS_PASSWORD=$(openssl rand -hex 32) HORTUS_UI_TOKEN=$(openssl rand -hex 32)
#   docker compose up --detach --scale model=3
#   HORTUS_REDIS_URL=redis://:$HORTUS_REDIS_PASSWORD@127.0.0.1:6379 hortus play navigation --pool default
name: hortus

x-service: &service
  init: true # Reaps the children that users' code leaves.
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging:
    driver: local # It rotates its files, which the default does not.

x-environment: &environment
  HORTUS_REDIS_URL: redis://:${HORTUS_REDIS_PASSWORD:?make one with `openssl rand -hex 32`}@redis:6379
  HORTUS_DATA_DIR: /data
  # Runs are sealed once a secret is set. Redis notes the URL for good, and 0.1.0 cannot read a sealed run.
  HORTUS_STORE_URL: ${HORTUS_STORE_URL:-${HORTUS_STORE_SECRET:+s3://hortus?endpoint=http://seaweedfs:8333}}
  # These are not the AWS_ variables, which .env.model or .env.executor may need for another account.
  HORTUS_STORE_KEY_ID: ${HORTUS_STORE_KEY_ID:-${HORTUS_STORE_SECRET:+hortus}}
  HORTUS_STORE_SECRET: &store-secret ${HORTUS_STORE_SECRET:-}

x-hortus: &hortus
  <<: *service
  build:
    context: .
    args:
      EXTRAS: s3,${HORTUS_EXTRAS:-litellm,mcp}
  user: hortus
  environment: *environment
  stop_grace_period: 150s # On SIGTERM a worker waits for its calls in flight, and a model has 120 s.
  volumes:
    - worker-logs:/data
    # A run names its code by absolute path, so the folder keeps the path that it has outside.
    - ${HORTUS_CODE_DIR:-./examples}:${HORTUS_CODE_DIR:-/examples}:ro
  depends_on:
    redis:
      condition: service_healthy
    seaweedfs:
      condition: service_healthy
      required: false

x-health: &health
  interval: 30s
  timeout: 10s
  start_period: 30s

services:
  redis:
    <<: *service
    image: redis:8
    user: redis
    environment:
      REDISCLI_AUTH: ${HORTUS_REDIS_PASSWORD:?make one with `openssl rand -hex 32`}
    # The settings come on standard input, since `ps` would show a password among the arguments.
    # Nothing acknowledged is lost in a crash, and a full server refuses writes rather than drop a log.
    command:
      - sh
      - -c
      - |
        case "$$REDISCLI_AUTH" in *[!A-Za-z0-9._~-]*)
          echo "HORTUS_REDIS_PASSWORD goes into a URL. Use only letters, digits and . _ ~ -" >&2
          exit 2
        esac
        exec redis-server - <<END
        bind 0.0.0.0
        port 6379
        requirepass $$REDISCLI_AUTH
        appendonly yes
        appendfsync always
        save ""
        maxmemory ${HORTUS_REDIS_MAXMEMORY:-2gb}
        maxmemory-policy noeviction
        END
    stop_grace_period: 1m
    ports:
      - 127.0.0.1:${HORTUS_REDIS_PORT:-6379}:6379
    volumes:
      - redis-data:/data
    healthcheck:
      test: redis-cli -p 6379 ping | grep -q PONG # It answers LOADING until it has read its log.
      interval: 2s
      start_period: 5m

  seaweedfs:
    <<: *service
    profiles: [seaweedfs]
    image: chrislusf/seaweedfs:4.18
    user: seaweed
    working_dir: /data
    environment:
      AWS_ACCESS_KEY_ID: hortus
      AWS_SECRET_ACCESS_KEY: *store-secret
    # Only the S3 gateway asks for a key, so the other parts listen inside the container alone.
    entrypoint: [sh, -c]
    command:
      - |
        if [ -z "$$AWS_SECRET_ACCESS_KEY" ]; then
          echo "Set HORTUS_STORE_SECRET, with a value from: openssl rand -hex 32" >&2
          exit 2
        fi
        until wget -q -O /dev/null http://127.0.0.1:8888/buckets/hortus/; do
          sleep 1
          echo s3.bucket.create -name hortus | weed shell -master=127.0.0.1:9333.19333 >/dev/null 2>&1
        done &
        exec weed server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 \
          -master.port=9333 -master.port.grpc=19333 -master.peers=none -master.telemetry=false \
          -volume.port=8080 -volume.port.grpc=18080 -volume.preStopSeconds=0 \
          -volume.max=0 -master.volumeSizeLimitMB=256 \
          -filer.port=8888 -filer.port.grpc=18888 \
          -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.grpc=18333 -s3.port.iceberg=0
    stop_grace_period: 1m
    ports:
      - 127.0.0.1:${HORTUS_S3_PORT:-8333}:8333
    volumes:
      - sealed-runs:/data
    healthcheck:
      test: >-
        wget -q -O /dev/null http://127.0.0.1:8333/healthz &&
        wget -q -O /dev/null http://127.0.0.1:8080/healthz &&
        wget -q -O /dev/null http://127.0.0.1:8888/buckets/hortus/
      interval: 2s
      start_period: 5m

  agent:
    <<: *hortus
    command: worker agent
    healthcheck:
      <<: *health
      test: hortus worker agent --check

  model:
    <<: *hortus
    command: worker model
    environment:
      <<: *environment
      OLLAMA_HOST: ${HORTUS_OLLAMA_HOST:-ollama:11434}
    env_file:
      - path: .env.model # Providers' keys, which no other service sees.
        required: false
    healthcheck:
      <<: *health
      test: hortus worker model --check

  executor:
    <<: *hortus
    command: worker executor
    env_file:
      - path: .env.executor # The secrets of outside tools.
        required: false
    healthcheck:
      <<: *health
      test: hortus worker executor --check

  registrar:
    <<: *hortus
    command: worker registrar
    healthcheck:
      <<: *health
      test: hortus worker registrar --check

  inspector:
    <<: *hortus
    command: ui --host 0.0.0.0 --port 7340
    environment:
      <<: *environment
      HORTUS_UI_TOKEN: ${HORTUS_UI_TOKEN:?make one with `openssl rand -hex 32`}
    stop_grace_period: 10s
    ports:
      - 127.0.0.1:${HORTUS_UI_PORT:-7340}:7340
    healthcheck:
      <<: *health
      test: python -c "import socket; socket.create_connection(('127.0.0.1', 7340))"

  ollama:
    <<: *service
    profiles: [ollama]
    image: ollama/ollama:0.24.0
    user: "1000:1000"
    environment:
      HOME: /var/tmp # A new volume takes the mode of the folder that it covers, and anyone may write to this one.
    volumes:
      - ollama-models:/var/tmp
    healthcheck:
      <<: *health
      test: ollama list

volumes:
  redis-data:
  sealed-runs:
  worker-logs:
  ollama-models:
