# Redis, and standing workers of the pool `default`.
#
#   docker compose up --detach --scale model=3
#   hortus play navigation --redis-url redis://127.0.0.1:6379 --pool default
#
# Workers load a world or policy of your own from its path, so mount its folder at that same path.
name: hortus

x-worker: &worker
  build: .
  init: true # Reaps the children that users' code leaves.
  restart: unless-stopped
  stop_grace_period: 1m # On SIGTERM a worker first commits the replies in flight.
  environment:
    HORTUS_REDIS_URL: redis://redis:6379
    HORTUS_DATA_DIR: /data
  volumes:
    - worker-logs:/data
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:8
    # Nothing acknowledged is lost in a crash, and a full server refuses writes rather than drop a log.
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction --save ""
    restart: unless-stopped
    ports:
      - 127.0.0.1:${HORTUS_REDIS_PORT:-6379}:6379 # It has no password, so loopback only.
    volumes:
      - redis-data:/data
    healthcheck:
      test: redis-cli ping | grep -q PONG # It answers LOADING until it has read its log.
      interval: 2s
      start_period: 5m

  agent:
    <<: *worker
    command: worker agent

  model:
    <<: *worker
    command: worker model

  executor:
    <<: *worker
    command: worker executor

  registrar:
    <<: *worker
    command: worker registrar

volumes:
  redis-data:
  worker-logs:
