# RunGuard, Prometheus and Alertmanager, reachable from this machine only. Untested under Docker. See docs/production.md.
name: runguard

services:
  collector:
    build: ../..
    image: runguard:0.3.0
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    mem_limit: 2g
    environment:
      RUNGUARD_TOKEN: ${RUNGUARD_TOKEN:?is the token that agents will send, such as the output of openssl rand -hex 32}
      # About three quarters of mem_limit. RunGuard's state takes at most a third of this.
      GOMEMLIMIT: 1500MiB
      # A published port cannot reach the container's loopback. Keep agents off this file's network.
      ADMIN_HOST: 0.0.0.0
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318", "127.0.0.1:4390:4390", "127.0.0.1:4391:4391", "127.0.0.1:4392:4392"]
    # The proxy lets calls under way finish, and state is saved after that.
    stop_grace_period: 11m
    secrets:
      - {source: htpasswd, target: /run/secrets/runguard/htpasswd}
    volumes:
      - ../collector/production.yaml:/etc/runguard/config.yaml:ro
      - state:/var/lib/runguard

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    # Alerts show on its own page until you put your receivers in this config.
    command: [--config.file=/etc/alertmanager/alertmanager.yaml, --storage.path=/alertmanager, --cluster.listen-address=]
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager

secrets:
  htpasswd: {file: ./htpasswd}

volumes:
  state:
  prometheus:
  alertmanager:
